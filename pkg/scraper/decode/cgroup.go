package decode

import (
	"bytes"
	"strings"
)

// podUID returns the UID in a container's cgroup path, or "". The innermost pod
// counts, because a node may itself run in a pod.
//
//	/kubepods/burstable/pod<uid>/<container>                        cgroupfs
//	/.../kubepods-burstable-pod<u_i_d>.slice/<container>.scope      systemd
//	/.../kubepods-burstable-pod<u_i_d>.slice:cri-containerd:<id>    systemd kubelet, cgroupfs runtime
func podUID(cgroup string) string {
	for {
		at := strings.LastIndex(cgroup, "pod")
		if at < 0 {
			return ""
		}
		uid := cgroup[at+len("pod"):]
		if end := strings.IndexAny(uid, "/."); end >= 0 {
			uid = uid[:end]
		}
		cgroup = cgroup[:at]
		if (strings.HasSuffix(cgroup, "/") || strings.HasSuffix(cgroup, "-")) && isUID(uid) {
			return strings.ReplaceAll(uid, "_", "-")
		}
	}
}

// isUID accepts a UUID, and the hash that a static pod has in place of one.
func isUID(text string) bool {
	const hashLength, uuidLength = 32, 36
	return (len(text) == hashLength || len(text) == uuidLength) && strings.Trim(text, "0123456789abcdef-_") == ""
}

// containerID returns the ID that a cgroup's path ends in, or nil. CRI-O's monitor of a container has that ID too, and does not count.
//
//	/.../<id>   /.../crio-<id>                                             cgroupfs
//	/.../docker-<id>.scope   cri-containerd-<id>.scope   crio-<id>.scope   systemd
//	/.../<pod>.slice:cri-containerd:<id>                                   systemd kubelet, cgroupfs runtime
func containerID(cgroup []byte) []byte {
	const idLength = 64
	cgroup = bytes.TrimSuffix(cgroup, []byte(".scope"))
	start := bytes.LastIndexAny(cgroup, "/-:") + 1
	id := cgroup[start:]
	if len(id) != idLength || len(bytes.Trim(id, "0123456789abcdef")) > 0 || bytes.HasSuffix(cgroup[:start], []byte("conmon-")) {
		return nil
	}
	return id
}

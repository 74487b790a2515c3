package decode

import (
	"strings"

	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// keySeparator is in no label, since labels are UTF-8.
const keySeparator = "\xff"

// instanceList finds the instance that a line belongs to. A body has one line for each
// of an instance's figures, and those lines are far apart because it is ordered by family.
type instanceList struct {
	all []instance
	// first has the position in all of the first instance with each key.
	first map[string]int
	key   []byte // a buffer
	// keyBytes is the length of all keys together.
	keyBytes int
}

// instance is a source.Instance that is being filled in.
type instance struct {
	source.Instance
	key string
	// next is the position of the next instance with the same key, or 0 if there is none.
	next int
	// latest is kept in the first instance of a key. For each family that has had a line,
	// it is the position of the instance that got the last one.
	latest [containerFamilyCount]struct {
		position int
		isSet    bool
	}
}

func (l *instanceList) reset() {
	if l.first == nil {
		l.first = map[string]int{}
	}
	clear(l.first)
	l.all, l.keyBytes = l.all[:0], 0
}

func (l *instanceList) checkSize() error {
	if len(l.all) > maxInstances {
		return errTooManyInstances
	}
	return nil
}

// at returns the instance for a line that has something which no other instance has: a cgroup, or a container ID.
func (l *instanceList) at(s *series, own []byte) *source.Instance {
	position := l.firstWith(s, own)
	return &l.all[position].Instance
}

// nextInOrder returns the instance for a line of /metrics/resource. There, nothing but order tells
// two instances of a container apart: a family's second line belongs to the second instance.
func (l *instanceList) nextInOrder(s *series) *source.Instance {
	first := l.firstWith(s, nil)
	position := first
	if latest := l.all[first].latest[s.family]; latest.isSet {
		position = l.after(latest.position)
	}
	latest := &l.all[first].latest[s.family]
	latest.position, latest.isSet = position, true
	return &l.all[position].Instance
}

// firstWith finds or adds the first instance of the series' container that has this cgroup or ID.
func (l *instanceList) firstWith(s *series, own []byte) (position int) {
	l.key = l.key[:0]
	for _, part := range [...][]byte{s.namespace, s.pod, s.container} {
		l.key = append(append(l.key, part...), keySeparator...)
	}
	l.key = append(l.key, own...)
	if position, found := l.first[string(l.key)]; found {
		return position
	}

	// The instance's names are cut from the key, so that they take no allocations of their own.
	key := string(l.key)
	l.keyBytes += len(key)
	namespace, rest, _ := strings.Cut(key, keySeparator)
	pod, rest, _ := strings.Cut(rest, keySeparator)
	container, rest, _ := strings.Cut(rest, keySeparator)
	l.first[key] = len(l.all)
	l.all = append(l.all, instance{key: key, Instance: source.Instance{Namespace: namespace, Pod: pod, Container: container, PodUID: podUID(rest)}})
	return len(l.all) - 1
}

// after finds or adds the next instance of the same container.
func (l *instanceList) after(position int) int {
	if l.all[position].next == 0 {
		sibling := l.all[position].Instance
		sibling.Point = source.Point{}
		l.all[position].next = len(l.all)
		l.all = append(l.all, instance{Instance: sibling})
	}
	return l.all[position].next
}

// appendTo returns the finished instances, after those given.
func (l *instanceList) appendTo(instances []source.Instance) []source.Instance {
	for i := len(l.all) - 1; i >= 0; i-- {
		// If a later instance lacks its CPU or its memory line, order does not say which lines go together.
		if next := l.all[i].next; next != 0 && l.all[next].CPUSeconds.Reported != l.all[next].Memory.Reported {
			l.all[i].Memory = source.Number{}
		}
	}
	for i := range l.all {
		// The kubelet drops a repeated series, so a later instance can lack a start time.
		// It started no earlier than the one before it.
		if next := l.all[i].next; next != 0 && l.all[next].Start.IsZero() {
			l.all[next].Start = l.all[i].Start
		}
		if !l.isNested(l.all[i].key) {
			instances = append(instances, l.all[i].Instance)
		}
	}
	return instances
}

// isNested reports whether a key's cgroup lies inside another of the same container. A container that runs
// containers of its own has such cgroups under its labels. They are parts of it, and not instances.
func (l *instanceList) isNested(key string) bool {
	const maxDepth = 16 // bounds the work for a made-up path
	for range maxDepth {
		parentEnd := strings.LastIndexByte(key, '/')
		if parentEnd < 0 {
			break
		}
		key = key[:parentEnd]
		if _, found := l.first[key]; found {
			return true
		}
	}
	return false
}

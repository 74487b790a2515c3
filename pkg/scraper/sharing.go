package scraper

import (
	"net"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// An address is not an identity. When a machine dies, its Node can linger while its IP goes to a new
// machine. A certificate for a node's name tells the two apart. This file is for when there is none.

// addressUsers counts the Nodes that lead to each target. It is safe for concurrent use.
type addressUsers struct {
	mu     sync.RWMutex
	counts map[dialTarget]int
}

// dialTarget is where a node is asked for its usage. With no port it is a whole host, which decides whose exporter answers.
type dialTarget struct{ host, port, resourcePath string }

// change counts a node in, given 1, or out, given -1. It is dialled at this address, or at the same port of its others.
func (u *addressUsers) change(node *cluster.Node, dialled string, by int) {
	_, port, _ := net.SplitHostPort(dialled)
	targets := sets.New[dialTarget]() // a node that lists a host under two types does not share it with itself
	for _, address := range node.Addresses {
		targets.Insert(dialTarget{host: address.Host}, dialTarget{address.Host, port, node.ResourcePath})
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	for target := range targets {
		if u.counts[target] += by; u.counts[target] == 0 {
			delete(u.counts, target)
		}
	}
}

// isShared reports whether another Node leads to the host, port and path at which this one is dialled.
func (u *addressUsers) isShared(node *cluster.Node, dialled string) bool {
	host, port, _ := net.SplitHostPort(dialled)
	return u.count(dialTarget{host, port, node.ResourcePath}) > 1
}

// hostIsShared reports whether several Nodes list the address's host.
func (u *addressUsers) hostIsShared(dialled string) bool {
	host, _, _ := net.SplitHostPort(dialled)
	return u.count(dialTarget{host: host}) > 1
}

func (u *addressUsers) count(target dialTarget) int {
	u.mu.RLock()
	defer u.mu.RUnlock()
	return u.counts[target]
}

// answeringNode decides whose readings come from a shared address.
type answeringNode struct {
	// lastName is the node that the kubelet last said it was, or "" if it has not said.
	lastName string
}

// check returns a failure if the reading is another node's. The name in the summary decides, also for the
// sources that give none. Without the summary, the sign is an answer with none of the node's pods in it.
func (a *answeringNode) check(reading *source.Reading, node *cluster.Node, pods []*cluster.Pod) *source.Failure {
	if reading.NodeName != "" {
		a.lastName = reading.NodeName
	}
	switch {
	case a.lastName == node.Name:
		return nil
	case a.lastName != "":
		return source.NewFailure(holdfast.CauseWrongNode, "the kubelet says that it is node "+a.lastName)
	case len(reading.Instances) > 0 && !listsAnyOf(reading, pods):
		return source.NewFailure(holdfast.CauseWrongNode, "another Node has the same address, and the kubelet lists none of this node's pods")
	default:
		return nil
	}
}

// listsAnyOf takes the pods in list order.
func listsAnyOf(reading *source.Reading, pods []*cluster.Pod) bool {
	return slices.ContainsFunc(reading.Instances, func(instance source.Instance) bool {
		_, found := slices.BinarySearchFunc(pods, &cluster.Meta{Namespace: instance.Namespace, Name: instance.Pod}, (*cluster.Pod).Compare)
		return found
	})
}

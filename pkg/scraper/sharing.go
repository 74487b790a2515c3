package scraper

import (
	"net"
	"slices"
	"sync"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// An address is not an identity. When a machine dies, its Node can linger while its IP goes to a new
// machine. A certificate for a node's name tells the two apart. This file is for when there is none.

// claims counts the Nodes that lead to each place. It is safe for concurrent use.
type claims struct {
	mu     sync.RWMutex
	counts map[place]int
	// hosts counts them by host alone, which is what decides whose exporter answers.
	hosts map[string]int
}

// place is where a Node says that its usage is to be had.
type place struct {
	host, resourcePath string
	port               int
}

// change counts a node's places in, given 1, or out, given -1.
func (c *claims) change(node *cluster.Node, by int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, address := range node.Addresses {
		if slices.ContainsFunc(node.Addresses[:i], func(a cluster.Address) bool { return a.Host == address.Host }) {
			continue // a node that lists a host under two types does not share it with itself
		}
		p := place{address.Host, node.ResourcePath, node.KubeletPort}
		c.counts[p] += by
		c.hosts[address.Host] += by
		if c.counts[p] == 0 {
			delete(c.counts, p)
		}
		if c.hosts[address.Host] == 0 {
			delete(c.hosts, address.Host)
		}
	}
}

// isShared reports whether another Node leads to the host and port at which this one is asked.
func (c *claims) isShared(node *cluster.Node, address string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.counts[place{hostOf(address), node.ResourcePath, node.KubeletPort}] > 1
}

// hostIsShared reports whether several Nodes list the address's host.
func (c *claims) hostIsShared(address string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.hosts[hostOf(address)] > 1
}

// hostOf returns "" for a node with no address.
func hostOf(address string) string {
	host, _, _ := net.SplitHostPort(address)
	return host
}

// identity decides whose readings come from a shared address.
type identity struct {
	// lastName is the node that the kubelet last said it was, or "" if it has not said.
	lastName string
}

// check returns a failure if the reading is another node's. The name in the summary decides, also for the
// sources that give none. Without the summary, the sign is an answer with none of the node's pods in it.
func (id *identity) check(reading *source.Reading, node *cluster.Node, pods []*cluster.Pod) *source.Failure {
	if reading.NodeName != "" {
		id.lastName = reading.NodeName
	}
	switch {
	case id.lastName == node.Name:
		return nil
	case id.lastName != "":
		return source.NewFailure(holdfast.CauseWrongNode, "the kubelet says that it is node "+id.lastName)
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

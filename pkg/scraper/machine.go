package scraper

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// machine is what a node's exporter last said of the machine that it runs on. It keeps another
// machine that has got the node's address from being taken for the node. The zero value knows of none.
type machine struct {
	hostName string
	// uptime is as of the reading that arrived at seen.
	uptime time.Duration
	seen   time.Time
}

func machineIn(reading *sample.Reading, now time.Time) machine {
	return machine{hostName: reading.NodeName, uptime: reading.Uptime, seen: now}
}

// check returns a failure unless the other machine is the node's. kubeletAnswers is set if the
// node's kubelet answers at the same address now, and no other Node has that address.
func (m machine) check(other machine, node *sample.Node, kubeletAnswers bool) *sample.Failure {
	wrong := func(detail string) *sample.Failure { return sample.NewFailure(sample.CauseWrongNode, detail) }
	elapsed := other.seen.Sub(m.seen)
	// Either reading may have been slow, and a machine's count of its time drifts a little.
	tolerance := 30*time.Second + elapsed/50
	switch {
	case kubeletAnswers:
		return nil
	case m.seen.IsZero() && !isNameOf(node, other.hostName):
		return wrong(fmt.Sprintf("its host name %q is not the node's, and no probe has shown that it belongs to the node", other.hostName))
	case m.seen.IsZero():
		return nil
	case !strings.EqualFold(other.hostName, m.hostName):
		return wrong(fmt.Sprintf("its host name is %q, and the node's exporter gave %q", other.hostName, m.hostName))
	case (other.uptime - m.uptime - elapsed).Abs() > tolerance:
		return wrong(fmt.Sprintf("it has been up for %s, and the node for %s", other.uptime.Round(time.Second), (m.uptime + elapsed).Round(time.Second)))
	default:
		return nil
	}
}

// isNameOf reports whether a host name is the node's name or its Hostname address. Domains do not count.
func isNameOf(node *sample.Node, hostName string) bool {
	matches := func(name string) bool {
		a, _, _ := strings.Cut(name, ".")
		b, _, _ := strings.Cut(hostName, ".")
		return strings.EqualFold(a, b)
	}
	return matches(node.Name) || slices.ContainsFunc(node.Addresses, func(a sample.Address) bool { return a.Type == "Hostname" && matches(a.Host) })
}

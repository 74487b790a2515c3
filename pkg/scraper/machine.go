package scraper

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// What a node's exporter has said of its machine keeps another machine that has got
// the node's address from being taken for the node, and an old answer for a new one.

// oldestAnswer is how far before the noted uptime an answer can be from a cache. One that is older is another machine's.
const oldestAnswer = 10 * time.Minute

// checkMachine returns a failure unless the reading is from the node's machine, and current. It also returns what to note
// from now on. kubeletConfirms is set if the node's kubelet answers at the same address now, and no other Node has that address.
func checkMachine(noted source.Machine, reading *source.Reading, node *cluster.Node, kubeletConfirms bool, now time.Time) (source.Machine, *source.Failure) {
	fail := func(cause holdfast.Cause, format string, args ...any) (source.Machine, *source.Failure) {
		return noted, source.NewFailure(cause, fmt.Sprintf(format, args...))
	}
	// An answer that lacks the host name or the uptime says nothing against the note.
	name, uptime := reading.NodeName, reading.Uptime
	answering := source.Machine{HostName: cmp.Or(name, noted.HostName), Uptime: uptime, Seen: now}
	elapsed := now.Sub(noted.Seen)
	// Either reading may have been slow, and a machine's count of its time drifts a little.
	ahead, tolerance := uptime-noted.Uptime-elapsed, 30*time.Second+elapsed/50
	switch {
	case uptime == 0:
		return noted, nil
	case kubeletConfirms && uptime != noted.Uptime: // an answer that is repeated is not made new by that
		return answering, nil
	case noted.Seen.IsZero() && name == "":
		return fail(holdfast.CauseCollectorDisabled, "the answer has no host name, and no probe has shown that it belongs to the node")
	case noted.Seen.IsZero() && !isNameOf(node, name):
		return fail(holdfast.CauseWrongNode, "its host name %q is not the node's, and no probe has shown that it belongs to the node", name)
	case noted.Seen.IsZero():
		return answering, nil
	case noted.HostName != "" && !strings.EqualFold(answering.HostName, noted.HostName):
		return fail(holdfast.CauseWrongNode, "its host name is %q, and the node's exporter gave %q", name, noted.HostName)
	case uptime < noted.Uptime-oldestAnswer, ahead > elapsed+tolerance: // a count that runs fast is for the rates to judge
		return fail(holdfast.CauseWrongNode, "it has been up for %s, and the node for %s", uptime.Round(time.Second), (noted.Uptime + elapsed).Round(time.Second))
	case ahead < -tolerance:
		return fail(holdfast.CauseExporterFrozen, "its cores' times are %s behind", (-ahead).Round(time.Second))
	case uptime <= noted.Uptime, ahead > tolerance:
		return noted, nil
	default:
		return answering, nil
	}
}

// isNameOf reports whether a host name is the node's name or its Hostname address. Domains do not count.
func isNameOf(node *cluster.Node, hostName string) bool {
	matches := func(name string) bool {
		a, _, _ := strings.Cut(name, ".")
		b, _, _ := strings.Cut(hostName, ".")
		return strings.EqualFold(a, b)
	}
	return matches(node.Name) || slices.ContainsFunc(node.Addresses, func(a cluster.Address) bool { return a.Type == "Hostname" && matches(a.Host) })
}

//go:build e2e

package e2e

import "testing"

func TestAPausedHoldfastBlamesNoNode(t *testing.T) {
	f := newPrivateFixture(t)
	win, linux := f.windows("win"), f.linux("linux")
	server := f.replica()
	c := f.direct(server)
	f.eventually(probes(server, "/readyz"), fresh(c.node(win), c.pod("win"), c.node(linux)))

	must(t, server.Pause(2*staleAfter))
	f.eventually(fresh(c.node(win), c.node(linux)))
	f.throughout(staleAfter+slack, f.hasEvents(win), f.hasEvents(linux))
	if said := linesWith(server.Log(), "holdfast was paused"); len(said) != 1 {
		t.Errorf("the log has %q, want one line about the pause", said)
	}

	// No Event of the pause has used up the node's turn, so a real hang shows at once.
	wedge(win)
	f.within(staleAfter+2*slack, f.hasEvents(win, "Warning MetricsStale x1"))
}

package source

import "testing"

// A row that is added out of place, or half filled in, would otherwise fail far from here.
func TestEveryRowIsComplete(t *testing.T) {
	names := map[string]bool{}
	for id := range Count {
		s := Of(id)
		if s.ID != id || s.Name == "" || names[s.Name] || s.Server == "" || s.Path == "" || s.SizeFactor < 1 ||
			s.GivesUsage() == (id == Ping) || s.NeedsRuntime != (s.RuntimeErrorStatus != 0) || s.StandsIn != (s.Setup.Collectors != "") ||
			!s.OnLinux && !s.OnWindows {
			t.Errorf("row %d is %+v", id, s)
		}
		names[s.Name] = true
	}
}

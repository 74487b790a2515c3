package client

import (
	"strings"
	"testing"
)

func TestParseObject(t *testing.T) {
	for args, want := range map[string]string{
		"Pods": "pods ", "pod/x": "pods x", "po X": "pods X", "no/a.b": "nodes a.b", "ns": "namespaces ", "deployment/web": " web", "": " ",
		"hpas/web": Autoscalers + " web", "hpa web": Autoscalers + " web", "HorizontalPodAutoscaler.v2.autoscaling/web": Autoscalers + " web",
	} {
		if resource, name := ParseObject(strings.Fields(args)...); resource+" "+name != want {
			t.Errorf("%q gives %q and %q, want %q", args, resource, name, want)
		}
	}
}

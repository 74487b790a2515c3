package doctor

import "github.com/holdfast-metrics/holdfast/pkg/sample"

// sanitize makes all of a diagnosis safe to print, whoever answered for holdfast.
func sanitize(d *sample.Diagnosis) {
	for _, text := range []*string{&d.Node, &d.OS, &d.Address, &d.Source, &d.Explanation, &d.Fix, &d.Detail} {
		*text = printable(*text)
	}
	d.State, d.Reason, d.Cause = printable(d.State), printable(d.Reason), printable(d.Cause)
	if e := d.Exporter; e != nil {
		e.Name, e.Cause, e.Explanation, e.Fix, e.Detail = printable(e.Name), printable(e.Cause), printable(e.Explanation), printable(e.Fix), printable(e.Detail)
	}
	if h := d.ConditionHeldBack; h != nil {
		h.Rule, h.Explanation = printable(h.Rule), printable(h.Explanation)
	}
	for i := range d.Endpoints {
		e := &d.Endpoints[i]
		e.Name, e.Path, e.Cause, e.Error = printable(e.Name), printable(e.Path), printable(e.Cause), printable(e.Error)
	}
	sanitizePods(d.LargestPods)
	for i := range d.Outages {
		d.Outages[i].Cause = printable(d.Outages[i].Cause)
		sanitizePods(d.Outages[i].LargestPods)
	}
	for i := range d.Pods {
		p := &d.Pods[i]
		p.Namespace, p.Name, p.State, p.Reason = printable(p.Namespace), printable(p.Name), printable(p.State), printable(p.Reason)
		p.Detail = printable(p.Detail)
		for j, container := range p.MissingContainers {
			p.MissingContainers[j] = printable(container)
		}
	}
}

func sanitizePods(pods []sample.PodAmount) {
	for i := range pods {
		pods[i].Namespace, pods[i].Name = printable(pods[i].Namespace), printable(pods[i].Name)
	}
}

func printable[T ~string](text T) T {
	return T(sample.Printable(string(text)))
}

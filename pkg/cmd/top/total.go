package top

import (
	"cmp"

	"k8s.io/apimachinery/pkg/types"
)

// totalOf adds up pods. Its age is that of the oldest value.
func totalOf(pods []*row, missingUnknown bool) *row {
	total := &row{pods: &tally{MissingUnknown: missingUnknown}}
	oldest := -1.0
	for _, pod := range pods {
		total.measures.add(&pod.measures)
		total.pods.count(pod)
		if age := pod.ageInSeconds(); age.known && age.value > oldest {
			oldest, total.age = age.value, pod.age
		}
	}
	total.state, total.status = total.pods.state(), total.pods.String()
	return total
}

// groupOf returns the name of the total that a pod counts towards.
func (o Options) groupOf(pod *row) types.NamespacedName {
	switch o.GroupBy {
	case byNamespace:
		return types.NamespacedName{Name: pod.Namespace}
	case byNode:
		return types.NamespacedName{Name: cmp.Or(pod.node, unknown)}
	default:
		return types.NamespacedName{Namespace: pod.Namespace, Name: pod.owner.String()}
	}
}

// group returns a total for each group, in no order.
func (o Options) group(pods []*row, missingUnknown bool) (totals []*row) {
	groups := map[types.NamespacedName][]*row{}
	for _, pod := range pods {
		name := o.groupOf(pod)
		groups[name] = append(groups[name], pod)
	}
	for name, members := range groups {
		total := totalOf(members, missingUnknown)
		total.NamespacedName = name
		totals = append(totals, total)
	}
	return totals
}

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// addMetric puts holdfast's metric beside the HPA's Resource metric, with the same target.
const addMetric = `[{"op":"add","path":"/spec/metrics/-","value":{"type":"Pods","pods":` +
	`{"metric":{"name":"holdfast_cpu_utilization"},"target":{"type":"AverageValue","averageValue":"50"}}}}]`

// autoscale shows the HPA of web stalled by the wedge, and then scaling through it.
func (d *demo) autoscale(ctx context.Context) error {
	if d.bed.ControllerManager == nil {
		fmt.Print("The HPA's scene is left out: hack/tool.sh found no kube-controller-manager.\n\n")
		return nil
	}
	web := d.workloads[0]
	hpaHas := func(is func(*autoscalingv2.HorizontalPodAutoscalerStatus) bool) func(context.Context) error {
		return func(ctx context.Context) error {
			hpa, err := d.bed.Client.AutoscalingV2().HorizontalPodAutoscalers(web.Namespace).Get(ctx, web.Name, metav1.GetOptions{})
			if err == nil && !is(&hpa.Status) {
				return fmt.Errorf("the HPA's status is %s", &hpa.Status)
			}
			return err
		}
	}
	if _, err := d.bed.Kubectl(ctx, "autoscale", "deployment", web.Name, "--min=4", "--max=20", "--cpu=50%"); err != nil {
		return err
	}

	fmt.Printf("Two of the four pods of web are on %s. The HPA has lost them: by default it would get their held values for 90 s.\n", heldNode)
	fmt.Println("The load on web now doubles, which calls for eight pods.")
	web.SetCores(2 * 4 * webCores)
	if err := d.scene(ctx, "Waiting for the HPA to see that", hpaHas(func(s *autoscalingv2.HorizontalPodAutoscalerStatus) bool {
		return len(s.CurrentMetrics) == 1 && s.CurrentMetrics[0].Resource != nil && *s.CurrentMetrics[0].Resource.Current.AverageUtilization >= 92
	}), "get hpa"); err != nil {
		return err
	}

	fmt.Println("The HPA counts the two missing pods as idle, and stalls. holdfast's own metric has estimates for them.")
	if err := d.show(ctx, "patch hpa web --type=json --patch "+addMetric); err != nil {
		return err
	}
	return d.scene(ctx, "Waiting for the HPA to scale", hpaHas(func(s *autoscalingv2.HorizontalPodAutoscalerStatus) bool {
		return s.CurrentReplicas >= 8
	}), "get hpa")
}

// followScale gives each workload the pods that its Deployment asks for, until the context ends.
func (d *demo) followScale(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, w := range d.workloads {
			if err := w.Sync(ctx); err != nil && !errors.Is(err, context.Canceled) {
				fmt.Printf("Scaling %s failed: %v\n", w.Name, err)
			}
		}
	}, time.Second)
}

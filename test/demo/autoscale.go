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

// autoscale shows the HPA of web scaling through the wedge.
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
	if err := d.scene(ctx, "Waiting for the HPA", hpaHas(func(s *autoscalingv2.HorizontalPodAutoscalerStatus) bool {
		return len(s.CurrentMetrics) == 1 && s.CurrentMetrics[0].Resource != nil
	}), "get hpa"); err != nil {
		return err
	}

	fmt.Printf("The load on web now about doubles, which calls for eight pods. Two of its four are on %s.\n", heldNode)
	fmt.Println("Under metrics-server the HPA would count those two as idle, and stay at four.")
	web.SetCores(webBusyCores)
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

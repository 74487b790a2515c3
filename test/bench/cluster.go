package main

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/test/testbed"
)

// cluster is a test bed that runs a workload.
type cluster struct {
	workload
	bed      *testbed.Bed
	captures *captures
	kubelets []*testbed.Node // by node number

	// All go through the aggregator. The first two are administrators, whom a
	// server lets in without asking kube-apiserver, and differ in their User-Agent.
	kubectl, controller *client
	// hpa is the controller under its own ServiceAccount.
	hpa *client
}

// startCluster leaves nothing behind if it fails. Otherwise the caller stops the bed.
func startCluster(ctx context.Context, w workload) (_ *cluster, err error) {
	c := &cluster{workload: w}
	if c.captures, err = loadCaptures(); err != nil {
		return nil, err
	}
	c.bed = &testbed.Bed{BeforeAPIServer: c.populate}
	if err := c.bed.Start(ctx); err != nil {
		return nil, err
	}
	if err := errors.Join(c.awaitWatchCache(ctx), c.connect(ctx)); err != nil {
		return nil, errors.Join(err, c.bed.Stop())
	}
	return c, nil
}

// populate starts the kubelets, and writes their objects straight into etcd.
// That takes seconds, where the API takes minutes.
func (c *cluster) populate(ctx context.Context, etcdURL string) error {
	if err := c.turnOnAudit(); err != nil {
		return err
	}
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{etcdURL}, Context: ctx})
	if err != nil {
		return err
	}
	defer etcd.Close()

	var namespaces []object
	for first := 0; first < c.pods(); first += podsPerNamespace {
		namespaces = append(namespaces, &corev1.Namespace{
			ObjectMeta: metav1.ObjectMeta{Name: c.pod(first, 0).Namespace, UID: uuid.NewUUID(), CreationTimestamp: metav1.Now()},
			Status:     corev1.NamespaceStatus{Phase: corev1.NamespaceActive},
		})
	}
	if err := store(ctx, etcd, "namespaces", namespaces...); err != nil {
		return err
	}
	for n := range c.nodes {
		kubelet, err := c.bed.ServeKubelet(c.node(n))
		if err != nil {
			return err
		}
		c.kubelets = append(c.kubelets, kubelet)
		var pods []object
		for _, pod := range kubelet.Pods() {
			pods = append(pods, c.captures.fullPod(pod))
		}
		// etcd's keys still call nodes by their first name.
		if err := errors.Join(store(ctx, etcd, "minions", c.captures.fullNode(kubelet.Node())), store(ctx, etcd, "pods", pods...)); err != nil {
			return err
		}
	}
	return nil
}

type object interface {
	runtime.Object
	metav1.Object
}

// store writes core/v1 objects as kube-apiserver would.
func store(ctx context.Context, etcd clientv3.KV, resource string, objects ...object) error {
	const maxTransaction = 128 // operations, by etcd's default
	encoder := scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), corev1.SchemeGroupVersion)
	for batch := range slices.Chunk(objects, maxTransaction) {
		var puts []clientv3.Op
		for _, o := range batch {
			value, err := runtime.Encode(encoder, o)
			if err != nil {
				return err
			}
			puts = append(puts, clientv3.OpPut(path.Join("/registry", resource, o.GetNamespace(), o.GetName()), string(value)))
		}
		if _, err := etcd.Txn(ctx).Then(puts...).Commit(); err != nil {
			return fmt.Errorf("writing %s into etcd: %w", resource, err)
		}
	}
	return nil
}

// awaitWatchCache keeps the first server from paying for kube-apiserver's own
// start. Until its cache is full, it refuses a selective list at version 0.
func (c *cluster) awaitWatchCache(ctx context.Context) error {
	options := metav1.ListOptions{ResourceVersion: "0", LabelSelector: "no-such-label"}
	return testbed.Await(ctx, func(ctx context.Context) error {
		_, nodesErr := c.bed.Client.CoreV1().Nodes().List(ctx, options)
		_, podsErr := c.bed.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
		return errors.Join(nodesErr, podsErr)
	})
}

// createAccount makes a ServiceAccount in kube-system, and returns a token of it.
func (c *cluster) createAccount(ctx context.Context, name string) (string, error) {
	accounts := c.bed.Client.CoreV1().ServiceAccounts(metav1.NamespaceSystem)
	if _, err := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{}); err != nil {
		return "", err
	}
	token, err := accounts.CreateToken(ctx, name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return token.Status.Token, nil
}

func (c *cluster) connect(ctx context.Context) (err error) {
	config := rest.AnonymousClientConfig(c.bed.Config)
	if config.BearerToken, err = c.createAccount(ctx, "horizontal-pod-autoscaler"); err != nil {
		return err
	}
	if c.hpa, err = newClient(config, controllerAgent); err != nil {
		return err
	}
	if c.controller, err = newClient(c.bed.Config, controllerAgent); err != nil {
		return err
	}
	c.kubectl, err = newClient(c.bed.Config, kubectlAgent)
	return err
}

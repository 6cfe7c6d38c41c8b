package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/test/controlplane"
	"github.com/whystuck/whystuck/test/large"
)

// cluster is a real API server with a large cluster in it, and no controllers.
type cluster struct {
	large.Cluster
	*controlplane.Plane
	running, stuck []*corev1.Pod
}

// startCluster holds only one running pod unless all are asked for, since a bare list would pay for collecting this program's garbage.
func startCluster(all bool) (c *cluster, err error) {
	c = &cluster{Cluster: large.Cluster{Nodes: 1000, Now: time.Now(), Lone: *lone}}
	if c.Plane, err = controlplane.Start(); err != nil {
		return nil, err
	}
	for _, process := range []*controlplane.Process{c.Scheduler, c.Controllers, c.APIServer} {
		process.Stop()
	}
	err = large.Seed(c.Etcd, func(yield func(kube.Object) bool) {
		for object := range c.Objects() {
			if pod, ok := object.(*corev1.Pod); ok && pod.Spec.NodeName == "" {
				c.stuck = append(c.stuck, pod)
			} else if ok && (all || len(c.running) == 0) {
				c.running = append(c.running, pod)
			}
			if !yield(object) {
				return
			}
		}
	})
	if err = errors.Join(err, c.StartAPIServer()); err != nil {
		c.Stop()
	}
	return c, err
}

// bareList lists the pods with client-go, as protobuf in pages of 1,000, and throws them away.
func (c *cluster) bareList() (sample, error) {
	config := rest.CopyConfig(c.Config)
	config.ContentType = runtime.ContentTypeProtobuf
	began := time.Now()
	client, err := kubernetes.NewForConfig(config)
	for options := (metav1.ListOptions{Limit: 1000}); err == nil; {
		var page *corev1.PodList
		if page, err = client.CoreV1().Pods("").List(context.Background(), options); err != nil || page.Continue == "" {
			break
		}
		options.Continue = page.Continue
	}
	return sample{took: time.Since(began)}, err
}

func live() error {
	c, err := startCluster(false)
	if err != nil {
		return err
	}
	defer c.Stop()
	if _, err := c.bareList(); err != nil {
		return err
	}
	m, err := measure(*runs, command(*binary, "--kubeconfig", c.Kubeconfig, "-A", "-o", "json"), c.bareList)
	if err != nil {
		return err
	}
	found, err := complete(m[0], c.Cluster)
	if err != nil {
		return err
	}
	pod := c.running[0]
	fmt.Printf("live: -A: %v; %s\nlive: bare list, of pods of %d bytes: %v\nlive: %.2f × the bare list\n", m[0], found, pod.Size(), m[1].took.Round(time.Millisecond), ratio(m[0], m[1]))
	m, err = measure(11, command(*binary, "--kubeconfig", c.Kubeconfig, "-n", pod.Namespace, pod.Name),
		command(filepath.Join(controlplane.Bin(), "kubectl"), "--kubeconfig", c.Kubeconfig, "--cache-dir", c.Dir, "-n", pod.Namespace, "describe", "pod", pod.Name))
	if err != nil {
		return err
	}
	fmt.Printf("live: one pod: %v\nlive: kubectl describe pod: %v\nlive: %.2f × kubectl\n", m[0], m[1], ratio(m[0], m[1]))
	if *hold {
		fmt.Println("the kubeconfig is", c.Kubeconfig)
		_, _ = fmt.Scanln()
	}
	return nil
}

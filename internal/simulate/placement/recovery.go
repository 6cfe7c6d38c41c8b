package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// Recovery is the cluster as it would be if some nodes that are down came back.
type Recovery struct {
	fork *Cluster
	// recovered has the indexes of those nodes, in order.
	recovered []int
}

// Recover lifts the taints that Kubernetes has given the nodes for being down. A cordon, a user's taint and the taint
// of a node that is being removed stay. With dropTerminating, their Terminating pods go, as the kubelets would see to.
func (c *Cluster) Recover(nodes []*corev1.Node, dropTerminating bool) (*Recovery, error) {
	var overlay snapshot.Overlay
	for _, node := range nodes {
		recovered := *node
		recovered.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), isOutageTaint)
		overlay.Put = append(overlay.Put, &recovered)
	}
	fork, err := c.Fork(c.snapshot.With(overlay))
	if err != nil {
		return nil, err
	}
	for _, node := range nodes {
		for _, pod := range c.PodsOn(node.Name) {
			if dropTerminating && pod.DeletionTimestamp != nil {
				fork.Remove(pod)
			}
		}
	}
	return &Recovery{fork, fork.indexesOf(kube.Names(nodes))}, nil
}

func isOutageTaint(taint corev1.Taint) bool {
	meaning := message.Taint(taint.Key)
	return meaning.Cause == cause.NodeUnavailable && meaning.Sign != message.Leaving
}

// Fitting returns up to limit of the recovered nodes that take the pod once the replaced pods have left them,
// and the tests that the evidence did not allow. It tries the nodes of the replaced pods first, so that
// finding one takes a time that does not grow with the cluster.
func (r *Recovery) Fitting(pod *corev1.Pod, replaced []*corev1.Pod, limit int) (nodes, untested []string) {
	var vacated []int
	for _, old := range replaced {
		i, found := r.fork.indexOf(old.Spec.NodeName)
		_, isRecovered := slices.BinarySearch(r.recovered, i)
		if !found || !isRecovered {
			continue
		}
		if !slices.Contains(vacated, i) {
			// The next call must find the node as it was.
			original := r.fork.nodes[i]
			defer func() { r.fork.nodes[i] = original }()
			r.fork.nodes[i] = original.Snapshot()
			vacated = append(vacated, i)
		}
		r.fork.Remove(old)
	}
	finder := r.fork.NewFinder(pod)
	fits := finder.find(vacated, limit)
	if len(fits) < limit {
		fits = finder.find(r.recovered, limit)
	}
	for _, fit := range fits {
		nodes = append(nodes, fit.Name)
	}
	return nodes, finder.Untested()
}

package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// Revival is the cluster as it would be if some nodes that are down came back.
type Revival struct {
	fork      *Cluster
	positions []int
}

// Revive lifts the taints that Kubernetes has given the nodes for being down. A cordon, someone's own taint and the
// mark of a node that is being removed stay. With sweep, their Terminating pods go, as the kubelets would see to.
func (c *Cluster) Revive(nodes []*corev1.Node, sweep bool) (*Revival, error) {
	var overlay snapshot.Overlay
	for _, node := range nodes {
		back := *node
		back.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool {
			meaning := message.Taint(t.Key)
			return meaning.Cause == cause.NodeUnavailable && meaning.Sign != message.Leaving
		})
		overlay.Put = append(overlay.Put, &back)
	}
	fork, err := c.Fork(c.snapshot.With(overlay))
	if err != nil {
		return nil, err
	}
	for _, node := range nodes {
		for _, pod := range c.PodsOn(node.Name) {
			if sweep && pod.DeletionTimestamp != nil {
				fork.Remove(pod)
			}
		}
	}
	return &Revival{fork, fork.positions(kube.Names(nodes))}, nil
}

// Fitting returns up to most of the revived nodes that take the pod once the replaced pods have gone from
// them, and the tests that the evidence did not allow. Finding one takes a time that does not grow with the cluster.
func (r *Revival) Fitting(pod *corev1.Pod, replaced []*corev1.Pod, most int) (names, untested []string) {
	var vacated []int
	for _, old := range replaced {
		i, found := r.fork.find(old.Spec.NodeName)
		if _, revived := slices.BinarySearch(r.positions, i); !found || !revived {
			continue
		}
		if !slices.Contains(vacated, i) {
			before := r.fork.nodes[i]
			defer func() { r.fork.nodes[i] = before }()
			r.fork.nodes[i], vacated = before.Snapshot(), append(vacated, i)
		}
		r.fork.Remove(old)
	}
	seeker := r.fork.Seek(pod)
	fits := seeker.fitting(vacated, most)
	if len(fits) < most {
		fits = seeker.fitting(r.positions, most)
	}
	for _, fit := range fits {
		names = append(names, fit.Name)
	}
	return names, seeker.Untested()
}

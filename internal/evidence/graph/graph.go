// Package graph says how the objects of a snapshot refer to each other. Each kind of edge is one value, which can be followed
// both ways. Nothing is built before it is asked for, and an edge may lead to an object that the snapshot does not have.
package graph

import (
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// Edge is one way in which objects of type T refer to others. It points from the object that holds the reference.
type Edge[T kube.Object] struct {
	targets func(*snapshot.Snapshot, T) []finding.Ref
	// indexed, if set, finds the objects that point to a target without a look at each.
	indexed func(*snapshot.Snapshot, finding.Ref) []T
}

// From returns what the object points to.
func (e Edge[T]) From(s *snapshot.Snapshot, object T) []finding.Ref { return e.targets(s, object) }

// To returns the objects that point to the target, in the order of their names. Callers must not change the slice.
func (e Edge[T]) To(s *snapshot.Snapshot, target finding.Ref) []T {
	if e.indexed != nil {
		return e.indexed(s, target)
	}
	var found []T
	for _, object := range snapshot.ObjectsOf[T](s, target.Namespace) {
		if slices.Contains(e.targets(s, object), target) {
			found = append(found, object)
		}
	}
	return found
}

// OwnedBy points from an object of a built-in kind to its controller. Snapshot.Lineage follows it to the top.
func OwnedBy[T kube.Object]() Edge[T] {
	return Edge[T]{targets: func(_ *snapshot.Snapshot, object T) []finding.Ref {
		if controller, found := kube.ControllerOf(object); found {
			return []finding.Ref{controller}
		}
		return nil
	}}
}

// RunsOn points from a pod to its node, even once it has finished.
var RunsOn = Edge[*corev1.Pod]{
	targets: func(_ *snapshot.Snapshot, pod *corev1.Pod) []finding.Ref {
		if pod.Spec.NodeName == "" {
			return nil
		}
		return []finding.Ref{kube.NodeRef(pod.Spec.NodeName)}
	},
	indexed: func(s *snapshot.Snapshot, node finding.Ref) []*corev1.Pod { return s.PodsOn(node.Name) },
}

// Mounts points from a pod to its PVCs, even once it has finished.
var Mounts = Edge[*corev1.Pod]{
	targets: func(_ *snapshot.Snapshot, pod *corev1.Pod) (pvcs []finding.Ref) {
		for _, use := range kube.PVCsOf(pod) {
			pvcs = append(pvcs, kube.PVCRef(pod.Namespace, use.PVC))
		}
		return pvcs
	},
	indexed: func(s *snapshot.Snapshot, pvc finding.Ref) []*corev1.Pod { return s.PodsUsing(pvc.Namespace, pvc.Name) },
}

// Selects points from a Service to the pods whose labels are known to match its selector. A Service without a selector has none.
var Selects = Edge[*corev1.Service]{
	targets: func(s *snapshot.Snapshot, service *corev1.Service) (pods []finding.Ref) {
		selector := labels.SelectorFromSet(service.Spec.Selector)
		if selector.Empty() {
			return nil
		}
		for _, pod := range s.CandidatePods(&metav1.LabelSelector{MatchLabels: service.Spec.Selector}) {
			if pod.Namespace == service.Namespace && selector.Matches(labels.Set(pod.Labels)) {
				pods = append(pods, snapshot.RefOf(pod))
			}
		}
		return pods
	},
}

// RoutesTo points from an Ingress to the Services that are its backends.
var RoutesTo = Edge[*networkingv1.Ingress]{
	targets: func(_ *snapshot.Snapshot, ingress *networkingv1.Ingress) (services []finding.Ref) {
		add := func(backend *networkingv1.IngressBackend) {
			if backend != nil && backend.Service != nil {
				services = append(services, finding.Ref{Kind: "Service", Namespace: ingress.Namespace, Name: backend.Service.Name})
			}
		}
		add(ingress.Spec.DefaultBackend)
		for _, rule := range ingress.Spec.Rules {
			if rule.HTTP == nil {
				continue
			}
			for _, path := range rule.HTTP.Paths {
				add(&path.Backend)
			}
		}
		return services
	},
}

// Scales points from a HorizontalPodAutoscaler to the workload whose replicas it sets.
var Scales = Edge[*autoscalingv2.HorizontalPodAutoscaler]{
	targets: func(_ *snapshot.Snapshot, hpa *autoscalingv2.HorizontalPodAutoscaler) []finding.Ref {
		target := hpa.Spec.ScaleTargetRef
		return []finding.Ref{{Kind: target.Kind, Namespace: hpa.Namespace, Name: target.Name}}
	},
}

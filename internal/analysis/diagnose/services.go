package diagnose

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/graph"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
)

// unservedServices returns the Services that seem to lead nowhere.
func (r *run) unservedServices() (all []snapshot.Unsupported) {
	served := r.servedServices()
	for service, isServed := range served {
		if !isServed {
			all = append(all, r.unserved(service, "it has no ready endpoints"))
		}
	}
	for _, service := range r.Services.All() {
		ref := snapshot.RefOf(service)
		_, hasEndpointSlice := served[ref]
		switch {
		case r.lacksAddress(service):
			all = append(all, doubtful(ref, snapshot.NoAddress))
		case !hasEndpointSlice && r.selectsNoPod(service):
			all = append(all, r.unserved(ref, "it selects none of the pods in the input"))
		}
	}
	return all
}

// unserved reports a Service that leads nowhere. That is only a doubt if it may be unused.
func (r *run) unserved(service finding.Ref, sign string) snapshot.Unsupported {
	if r.isMeantToServe(service) {
		return failing(service, sign)
	}
	return doubtful(service, sign)
}

// servedServices says of each Service with an EndpointSlice whether it has a ready endpoint.
func (r *run) servedServices() map[finding.Ref]bool {
	isReady := func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) }
	served := map[finding.Ref]bool{}
	for _, slice := range r.EndpointSlices.All() {
		name := cmp.Or(slice.Labels[discoveryv1.LabelServiceName], slice.Name)
		service := finding.Ref{Kind: "Service", Namespace: slice.Namespace, Name: name}
		served[service] = served[service] || slices.ContainsFunc(slice.Endpoints, isReady)
	}
	return served
}

// isMeantToServe tells a broken Service from an unused one: an Ingress routes to it, or its selector almost matches a pod.
func (r *run) isMeantToServe(ref finding.Ref) bool {
	service := r.Services.Get(ref.Namespace, ref.Name)
	if service != nil && r.selectsIdleWorkload(service) {
		return false
	}
	if len(graph.RoutesTo.To(r.Snapshot, ref)) > 0 {
		return true
	}
	if service == nil || !r.selectsNoPod(service) {
		return false
	}
	return slices.ContainsFunc(r.Pods.In(ref.Namespace), func(pod *corev1.Pod) bool {
		return almostSelects(service.Spec.Selector, pod.Labels)
	})
}

// selectsIdleWorkload is true if the Service belongs to a workload that is meant to have no pods.
func (r *run) selectsIdleWorkload(service *corev1.Service) bool {
	selector := labels.SelectorFromSet(service.Spec.Selector)
	return !selector.Empty() && slices.ContainsFunc(r.Workloads(service.Namespace), func(w kube.Workload) bool {
		isOldRevision := w.Ref.Kind == "ReplicaSet"
		return w.Idle && !isOldRevision && w.Template != nil && selector.Matches(labels.Set(w.Template.Labels))
	})
}

// almostSelects is true if each value of the selector is the label's, or a misspelling of it.
func almostSelects(selector, podLabels map[string]string) bool {
	for key, wanted := range selector {
		value, hasLabel := podLabels[key]
		if !hasLabel {
			return false
		}
		if _, misspelt := nearmiss.Find(wanted, []string{value}); value != wanted && !misspelt {
			return false
		}
	}
	return true
}

func (r *run) lacksAddress(service *corev1.Service) bool {
	isLoadBalancer := service.Spec.Type == corev1.ServiceTypeLoadBalancer
	return isLoadBalancer && len(service.Status.LoadBalancer.Ingress) == 0 && r.Shows(service, snapshot.Spec|snapshot.Status)
}

func (r *run) selectsNoPod(service *corev1.Service) bool {
	labelsUnknown := func(pod *corev1.Pod) bool { return !r.Shows(pod, snapshot.Labels) }
	if len(service.Spec.Selector) == 0 || len(graph.Selects.From(r.Snapshot, service)) > 0 {
		return false
	}
	return !slices.ContainsFunc(r.Pods.In(service.Namespace), labelsUnknown)
}

package infer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/kube/podstate"
)

// nodeReadinessFromEvents: NotReady stands for both False and Unknown. It is False if the kubelet still reports.
// A node that is only a name is left out, since it would pass for one of the cluster's.
func (in *inference) nodeReadinessFromEvents() {
	signs := sync.OnceValue(in.kubeletSigns)
	for e, node := range partials[*corev1.Node](in) {
		complaint, complains := e.events.Latest(message.NodeUnready)
		if complains && len(node.Status.Conditions) == 0 && !e.Shows(snapshot.Conditions) {
			node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
			e.markInferred(snapshot.Phase)
		}
		if len(node.Status.Conditions) == 0 {
			e.gone = !e.Observed(snapshot.Existence)
			continue
		}
		ready := &node.Status.Conditions[0]
		if e.Shows(snapshot.Conditions) || ready.Status != corev1.ConditionUnknown {
			continue
		}
		ready.Message = cmp.Or(complaint.Message, signs().networkFailure[node.Name], signs().networkFailure[""])
		isNew := in.within(in.NewNode, node.CreationTimestamp.Time)
		if ready.Message != "" || isNew || signs().notReadyTaint {
			ready.Status = corev1.ConditionFalse
		}
	}
}

// kubeletSigns are what the events of pods show of kubelets that are alive and not ready.
type kubeletSigns struct {
	// networkFailure is a kubelet's message, by its node. That is empty if the pod's node is not known.
	networkFailure map[string]string
	// notReadyTaint is true if the scheduler met the taint of such a node.
	notReadyTaint bool
}

func (in *inference) kubeletSigns() kubeletSigns {
	signs := kubeletSigns{networkFailure: map[string]string{}}
	isNotReady := func(r message.Reason) bool { return r.Key == corev1.TaintNodeNotReady }
	for _, e := range in.evidence.AllEvents("") {
		about := e.Object.InvolvedObject
		pod := in.find("Pod", cmp.Or(about.Namespace, e.Object.Namespace), about.Name)
		if about.Kind != "Pod" || pod == nil {
			continue
		}
		node := pod.object.(*corev1.Pod).Spec.NodeName
		switch e.Reason {
		case "NetworkNotReady":
			signs.networkFailure[node] = e.Message
		case "FailedCreatePodSandBox":
			if in.isCurrent(e) {
				signs.networkFailure[node] = cmp.Or(signs.networkFailure[node], e.Message)
			}
		case "FailedScheduling":
			signs.notReadyTaint = signs.notReadyTaint || slices.ContainsFunc(message.Scheduling(e.Message).Reasons, isNotReady)
		}
	}
	return signs
}

// conditionTaints are the taints that the node lifecycle controller sets.
var conditionTaints = []struct {
	condition corev1.NodeConditionType
	status    corev1.ConditionStatus
	key       string
}{
	{corev1.NodeReady, corev1.ConditionFalse, corev1.TaintNodeNotReady},
	{corev1.NodeReady, corev1.ConditionUnknown, corev1.TaintNodeUnreachable},
	{corev1.NodeDiskPressure, corev1.ConditionTrue, corev1.TaintNodeDiskPressure},
	{corev1.NodeMemoryPressure, corev1.ConditionTrue, corev1.TaintNodeMemoryPressure},
	{corev1.NodePIDPressure, corev1.ConditionTrue, corev1.TaintNodePIDPressure},
}

// taintsFromConditions: a node has the taints that go with its conditions. Its taints stay unknown, since it may have others.
func (in *inference) taintsFromConditions() {
	for e, node := range partials[*corev1.Node](in) {
		if e.Shows(snapshot.Taints) {
			continue
		}
		for _, t := range conditionTaints {
			if kube.NodeCondition(node, t.condition).Status == t.status {
				node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: t.key, Effect: corev1.TaintEffectNoSchedule})
			}
		}
	}
}

// podsFromNodes: a node has the pods that it lists, and others that make up its totals.
func (in *inference) podsFromNodes() {
	partialPods := map[string][]*corev1.Pod{}
	for _, pod := range in.pods() {
		partialPods[pod.Spec.NodeName] = append(partialPods[pod.Spec.NodeName], pod)
	}
	for e, node := range partials[*corev1.Node](in) {
		if e.Users == nil {
			continue
		}
		pods := append(observed(in, in.evidence.PodsOn(node.Name)), partialPods[node.Name]...)
		pods = slices.DeleteFunc(pods, kube.PodFinished)
		in.addUnlistedPods(e, append(pods, in.bindListedPods(e)...))
	}
}

// bindListedPods completes the pods that a node lists, and returns those that were not yet known to be on it.
func (in *inference) bindListedPods(node *entry) (bound []*corev1.Pod) {
	for _, listed := range node.Users.Pods {
		e := in.find("Pod", listed.Namespace, listed.Name)
		if e == nil {
			e = in.addNamed(listed.DeepCopy(), node.Origin)
		}
		if !e.partial {
			continue
		}
		e.gone = false
		pod := e.object.(*corev1.Pod)
		if !e.Shows(snapshot.ContainerSpecs) && len(pod.Spec.Containers) <= 1 && len(kube.Requests(pod)) == 0 {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{})[:1]
			pod.Spec.Containers[0].Resources = listed.Spec.Containers[0].Resources
		}
		if pod.Spec.NodeName == "" && podstate.Of(pod) != podstate.Unbound {
			pod.Spec.NodeName = node.object.GetName()
			bound = append(bound, pod)
		}
	}
	return bound
}

// addUnlistedPods adds stand-ins for the pods that a node only counts. The first requests all that the known pods do not.
func (in *inference) addUnlistedPods(node *entry, known []*corev1.Pod) {
	rest := unexplainedRequests(node.Users.Requests, known)
	missing := node.Users.Count - len(known)
	if len(rest) > 0 && missing <= 0 {
		// The list has no column for resources other than CPU and memory, so they belong to one of the known pods.
		i := slices.IndexFunc(known, func(pod *corev1.Pod) bool { return in.byRef[snapshot.RefOf(pod)] != nil })
		if i >= 0 {
			known[i].Spec.Overhead = rest
			return
		}
		missing = 1
	}
	name := node.object.GetName()
	for i := range missing {
		in.addNamed(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: snapshot.UnknownNamespace, Name: fmt.Sprintf("(pod %d on %s)", i+1, name)},
			Spec:       corev1.PodSpec{NodeName: name, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: rest}}}},
		}, node.Origin)
		rest = nil
	}
}

func unexplainedRequests(total corev1.ResourceList, pods []*corev1.Pod) corev1.ResourceList {
	rest := total.DeepCopy()
	for _, pod := range pods {
		for name, amount := range kube.Requests(pod) {
			if left, counted := rest[name]; counted {
				left.Sub(amount)
				rest[name] = left
			}
		}
	}
	maps.DeleteFunc(rest, func(_ corev1.ResourceName, left resource.Quantity) bool { return left.Sign() <= 0 })
	return rest
}

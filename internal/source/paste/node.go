package paste

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// nodePods is what `describe node` says of the pods on a node.
type nodePods struct {
	pods  []*corev1.Pod
	count int
	// requested is the sum over all of them, listed or not.
	requested corev1.ResourceList
}

var (
	occupantRow = pattern(`^(\S+) +(\S+) +(\S+) \(\d+%\) +\S+ \(\d+%\) +(\S+) \(`)
	oldTotals   = pattern(`^(\S+) \(\d+%\) +\S+ \(\d+%\) +(\S+) \(`)
)

func (d *description) node(s *parsedObject, node *corev1.Node) {
	setRoles(node, d.top.get("Roles"))
	node.Spec.Unschedulable = d.top.get("Unschedulable") == "true"
	for _, text := range d.top["Taints"].lines() {
		if m := toleration().FindStringSubmatch(text); m != nil && m[3] != "" {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: m[1], Value: m[2], Effect: corev1.TaintEffect(m[3])})
		}
	}
	conditions, heartbeat := d.conditions("Conditions")
	heartbeat.Time = kube.Newest(heartbeat.Time, date(d.top.get("RenewTime")).Time)
	for _, c := range conditions {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{
			Type: corev1.NodeConditionType(c.Type), Status: corev1.ConditionStatus(c.Status), Reason: c.Reason, Message: c.Message,
			LastTransitionTime: c.LastTransitionTime, LastHeartbeatTime: heartbeat,
		})
	}
	node.Status.Capacity, node.Status.Allocatable = amounts(d.top["Capacity"]), amounts(d.top["Allocatable"])
	if node.Status.Allocatable == nil {
		node.Status.Allocatable = node.Status.Capacity
	}
	for key, field := range map[string]snapshot.Field{"Taints": snapshot.Taints, "Conditions": snapshot.Conditions | snapshot.Status} {
		if d.top.has(key) {
			s.unknown &^= field
		}
	}
	if a := node.Status.Allocatable; !a.Cpu().IsZero() && !a.Memory().IsZero() && !a.Pods().IsZero() {
		s.unknown &^= snapshot.Allocatable
	}
	if d.top.has("Non-terminated Pods", "Allocated resources") {
		s.nodePods = d.occupancy()
	}
}

// mostPods is above any node's limit.
const mostPods = 2000

func (d *description) occupancy() *nodePods {
	o := &nodePods{count: min(int(counts(d.top.get("Non-terminated Pods"))["in"]), mostPods)}
	for _, text := range d.top["Non-terminated Pods"].lines() {
		if m := occupantRow().FindStringSubmatch(text); m != nil {
			var requests corev1.ResourceList
			setQuantity(&requests, "cpu", m[3])
			setQuantity(&requests, "memory", m[4])
			o.pods = append(o.pods, occupant(m[1], m[2], requests))
		}
	}
	for _, text := range d.top["Allocated resources"].lines() {
		if m := oldTotals().FindStringSubmatch(text); m != nil {
			setQuantity(&o.requested, "cpu", m[1])
			setQuantity(&o.requested, "memory", m[2])
		} else if words := strings.Fields(text); len(words) >= 3 {
			setQuantity(&o.requested, words[0], words[1])
		}
	}
	return o
}

func occupant(namespace, name string, requests corev1.ResourceList) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}},
	}
}

// seat puts on a node the pods that its description lists, and stand-ins for those that it only counts.
func (j *joining) seat(node *record, seated []*corev1.Pod) {
	o, name := node.nodePods, node.object.GetName()
	for _, listed := range o.pods {
		r := j.find("Pod", listed.Namespace, listed.Name)
		if r == nil {
			r = j.add(&parsedObject{object: listed, form: nameOnly, unknown: snapshot.Everything, place: node.place})
		}
		pod := r.object.(*corev1.Pod)
		if r.unknown&snapshot.ContainerSpecs != 0 && len(pod.Spec.Containers) <= 1 && len(kube.Requests(pod)) == 0 {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{})[:1]
			pod.Spec.Containers[0].Resources = listed.Spec.Containers[0].Resources
		}
		if pod.Spec.NodeName == "" && stageOf(pod) != unbound {
			pod.Spec.NodeName, seated = name, append(seated, pod)
		}
	}
	rest := o.requested.DeepCopy()
	for _, pod := range seated {
		for resource, amount := range kube.Requests(pod) {
			if left, counted := rest[resource]; counted {
				left.Sub(amount)
				rest[resource] = left
			}
		}
	}
	maps.DeleteFunc(rest, func(_ corev1.ResourceName, left resource.Quantity) bool { return left.Sign() <= 0 })
	missing := o.count - len(seated)
	if len(rest) > 0 && missing <= 0 && len(seated) > 0 {
		// The list of pods has no column for other resources than CPU and memory.
		seated[0].Spec.Overhead, rest = rest, nil
	}
	for i := 0; i < missing || len(rest) > 0; i++ {
		standIn := occupant(snapshot.UnknownNamespace, fmt.Sprintf("(pod %d on %s)", i+1, name), rest)
		standIn.Spec.NodeName, rest = name, nil
		j.add(&parsedObject{object: standIn, form: nameOnly, unknown: snapshot.Everything, place: node.place})
	}
}

// settleNodes completes the nodes from what the pods and events say of them.
func (j *joining) settleNodes() {
	seated := map[string][]*corev1.Pod{}
	alive := map[string]*event{}
	unready := false
	for _, r := range j.of("Pod") {
		pod := r.object.(*corev1.Pod)
		if !kube.PodFinished(pod) {
			seated[pod.Spec.NodeName] = append(seated[pod.Spec.NodeName], pod)
		}
		for _, e := range r.events {
			if e.Reason == "NetworkNotReady" || (e.Reason == "FailedCreatePodSandBox" && alive[pod.Spec.NodeName] == nil && e.current()) {
				alive[pod.Spec.NodeName] = e
			}
			unready = unready || (e.Reason == "FailedScheduling" && slices.ContainsFunc(message.Scheduling(e.Message).Reasons, func(r message.Reason) bool { return r.Key == corev1.TaintNodeNotReady }))
		}
	}
	for _, r := range j.of("Node") {
		node := r.object.(*corev1.Node)
		if r.unknown&snapshot.Conditions != 0 {
			sign := cmp.Or(latest(r.events, message.NodeUnready), alive[node.Name], alive[""])
			settleReadiness(node, sign, unready)
		}
		if r.unknown&snapshot.Taints != 0 {
			taintByConditions(node)
		}
		if r.nodePods != nil {
			j.seat(r, seated[node.Name])
		}
	}
}

// settleReadiness decides whether a node that is only known to be NotReady still has a kubelet that reports.
func settleReadiness(node *corev1.Node, sign *event, taintedNotReady bool) {
	if len(node.Status.Conditions) == 0 && sign != nil && sign.Reason == message.NodeUnready {
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
	}
	if len(node.Status.Conditions) == 0 || node.Status.Conditions[0].Status != corev1.ConditionUnknown {
		return
	}
	young := relative(node.CreationTimestamp.Time) && present.Sub(node.CreationTimestamp.Time) < 10*time.Minute
	switch ready := &node.Status.Conditions[0]; {
	case sign != nil:
		ready.Status, ready.Message = corev1.ConditionFalse, sign.Message
	case young || taintedNotReady:
		ready.Status = corev1.ConditionFalse
	}
}

// taintByConditions adds the taints that Kubernetes gives a node in that condition.
func taintByConditions(node *corev1.Node) {
	add := func(key string) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
	switch kube.NodeCondition(node, corev1.NodeReady).Status {
	case corev1.ConditionFalse:
		add(corev1.TaintNodeNotReady)
	case corev1.ConditionUnknown:
		add(corev1.TaintNodeUnreachable)
	}
	for _, pressure := range [][2]string{{"DiskPressure", corev1.TaintNodeDiskPressure}, {"MemoryPressure", corev1.TaintNodeMemoryPressure}, {"PIDPressure", corev1.TaintNodePIDPressure}} {
		if kube.NodeCondition(node, corev1.NodeConditionType(pressure[0])).Status == corev1.ConditionTrue {
			add(pressure[1])
		}
	}
}

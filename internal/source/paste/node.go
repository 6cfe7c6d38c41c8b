package paste

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

var (
	podOnNodeRow = pattern(`^(\S+) +(\S+) +(\S+) \(\d+%\) +\S+ \(\d+%\) +(\S+) \(`)
	oldTotals    = pattern(`^(\S+) \(\d+%\) +\S+ \(\d+%\) +(\S+) \(`)
)

func (d *description) node(s *parsedObject, node *corev1.Node) {
	setRoles(node, d.top.get("Roles"))
	node.Spec.Unschedulable = d.top.get("Unschedulable") == "true"
	node.Spec.Taints = d.taints()
	node.Status.Conditions = d.nodeConditions()
	node.Status.Capacity = amounts(d.top["Capacity"])
	node.Status.Allocatable = amounts(d.top["Allocatable"])
	if node.Status.Allocatable == nil {
		node.Status.Allocatable = node.Status.Capacity
	}

	if d.top.has("Taints") {
		s.unknown &^= snapshot.Taints
	}
	if d.top.has("Conditions") {
		s.unknown &^= snapshot.Conditions | snapshot.Status
	}
	if a := node.Status.Allocatable; !a.Cpu().IsZero() && !a.Memory().IsZero() && !a.Pods().IsZero() {
		s.unknown &^= snapshot.Allocatable
	}
	if d.top.has("Non-terminated Pods", "Allocated resources") {
		s.nodePods = d.podsOnNode()
	}
}

func (d *description) taints() (taints []corev1.Taint) {
	for _, text := range d.top["Taints"].lines() {
		if m := tolerationText().FindStringSubmatch(text); m != nil && m[3] != "" {
			taints = append(taints, corev1.Taint{Key: m[1], Value: m[2], Effect: corev1.TaintEffect(m[3])})
		}
	}
	return taints
}

func (d *description) nodeConditions() (all []corev1.NodeCondition) {
	conditions, heartbeat := d.conditions("Conditions")
	heartbeat.Time = kube.Newest(heartbeat.Time, date(d.top.get("RenewTime")).Time)
	for _, c := range conditions {
		all = append(all, corev1.NodeCondition{
			Type: corev1.NodeConditionType(c.Type), Status: corev1.ConditionStatus(c.Status), Reason: c.Reason, Message: c.Message,
			LastTransitionTime: c.LastTransitionTime, LastHeartbeatTime: heartbeat,
		})
	}
	return all
}

// maxPodsOnNode is above any node's limit.
const maxPodsOnNode = 2000

// podsOnNode reads the sections "Non-terminated Pods" and "Allocated resources".
func (d *description) podsOnNode() *snapshot.Users {
	// The heading says "(12 in total)".
	count := counts(d.top.get("Non-terminated Pods"))["in"]
	users := &snapshot.Users{Count: min(int(count), maxPodsOnNode)}
	for _, text := range d.top["Non-terminated Pods"].lines() {
		m := podOnNodeRow().FindStringSubmatch(text)
		if m == nil {
			continue
		}
		var container corev1.Container
		setQuantity(&container.Resources.Requests, "cpu", m[3])
		setQuantity(&container.Resources.Requests, "memory", m[4])
		users.Pods = append(users.Pods, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: m[1], Name: m[2]},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{container}},
		})
	}
	for _, text := range d.top["Allocated resources"].lines() {
		if m := oldTotals().FindStringSubmatch(text); m != nil {
			setQuantity(&users.Requests, "cpu", m[1])
			setQuantity(&users.Requests, "memory", m[2])
		} else if words := strings.Fields(text); len(words) >= 3 {
			setQuantity(&users.Requests, words[0], words[1])
		}
	}
	return users
}

package large

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// Failure is something that holds up nearly every workload of a packed cluster at once.
type Failure string

// The failures.
const (
	Calm Failure = "calm"
	// ZoneLost makes the nodes of one zone unreachable. Their pods are Terminating, or not yet, and the replacements Pending.
	ZoneLost Failure = "zone-lost"
	// PoolCordoned and PoolTainted have emptied those nodes.
	PoolCordoned Failure = "pool-cordoned"
	PoolTainted  Failure = "pool-tainted"
	// TooLarge rolls every Deployment out with a request that no node can meet.
	TooLarge Failure = "too-large"
	// QuotaFull and WebhookDown refuse a third of the pods.
	QuotaFull   Failure = "quota-full"
	WebhookDown Failure = "webhook-down"
)

// Failures lists all but Calm.
var Failures = []Failure{ZoneLost, PoolCordoned, PoolTainted, TooLarge, QuotaFull, WebhookDown}

func (p *packer) minutesAgo(minutes time.Duration) metav1.Time {
	return metav1.NewTime(p.Packed.Now.Add(-minutes * time.Minute).Truncate(time.Second))
}

// strike does to a node of the zone what the failure does.
func (p *packer) strike(node *corev1.Node) {
	switch p.Failure {
	case ZoneLost:
		lost := p.minutesAgo(20)
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, Reason: "NodeStatusUnknown", Message: "Kubelet stopped posting node status.", LastTransitionTime: lost, LastHeartbeatTime: lost}}
		node.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule, TimeAdded: &lost}, {Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute, TimeAdded: &lost}}
	case PoolCordoned:
		node.Spec.Unschedulable, node.Spec.Taints = true, []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}
	case PoolTainted:
		node.Spec.Taints = []corev1.Taint{{Key: "maintenance", Value: "true", Effect: corev1.TaintEffectNoExecute}}
	}
}

// displace returns what the failure makes of a pod in the zone.
func (p *packer) displace(set *appsv1.ReplicaSet, pod *corev1.Pod) []kube.Object {
	switch p.Failure {
	case ZoneLost:
		for i, c := range pod.Status.Conditions {
			if c.Type == corev1.PodReady {
				pod.Status.Conditions[i].Status, pod.Status.Conditions[i].LastTransitionTime = corev1.ConditionFalse, p.minutesAgo(20)
			}
		}
		if p.dice.IntN(10) > 0 {
			pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = ptr.To(p.minutesAgo(14)), ptr.To[int64](30)
		}
		return append(p.pending(set, "had untolerated taint {node.kubernetes.io/unreachable: }"), pod, p.event(pod, "NodeNotReady", "Node is not ready"))
	case PoolCordoned:
		return p.pending(set, "were unschedulable")
	case PoolTainted:
		return p.pending(set, "had untolerated taint {maintenance: true}")
	case QuotaFull, WebhookDown:
		return nil
	}
	return []kube.Object{p.keep(set, pod)}
}

// pending makes a pod that the scheduler has refused, with its event. The nodes of the zone are out for that reason, if there is one.
func (p *packer) pending(set *appsv1.ReplicaSet, reason string) []kube.Object {
	nodes := len(p.requested)
	text := fmt.Sprintf("0/%d nodes are available: %[1]d Insufficient cpu. preemption: 0/%[1]d nodes are available: %[1]d Preemption is not helpful for scheduling.", nodes)
	if reason != "" {
		text = fmt.Sprintf("0/%d nodes are available: %d node(s) %s, %d Insufficient cpu. preemption: 0/%[1]d nodes are available: %[2]d Preemption is not helpful for scheduling, %[4]d No preemption victims found for incoming pod.",
			nodes, nodes/zones, reason, nodes-nodes/zones)
	}
	pod := p.pod(set, false)
	pod.CreationTimestamp, pod.Status = p.minutesAgo(15), Unschedulable(p.minutesAgo(15), nodes)
	pod.Status.Conditions[0].Message = text
	return []kube.Object{p.keep(set, pod), p.event(pod, "FailedScheduling", text)}
}

func (p *packer) event(about kube.Object, reason, text string) *corev1.Event {
	ref := snapshot.RefOf(about)
	return &corev1.Event{ObjectMeta: p.meta(ref.Namespace, ref.Name+"."+p.word(16, hex)), Type: corev1.EventTypeWarning, Reason: reason, Message: text,
		InvolvedObject: corev1.ObjectReference{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name, UID: about.GetUID()},
		Count:          4, FirstTimestamp: p.minutesAgo(15), LastTimestamp: p.minutesAgo(1),
	}
}

// refuse tells why a ReplicaSet lacks pods, if it does.
func (p *packer) refuse(set *appsv1.ReplicaSet) []kube.Object {
	if set.Status.Replicas == *set.Spec.Replicas {
		return nil
	}
	text := `Internal error occurred: failed calling webhook "policy.example.test": failed to call webhook: Post "https://policy.guard.svc:443/validate?timeout=10s": no endpoints available for service "policy"`
	if p.Failure == QuotaFull {
		text = fmt.Sprintf(`pods "%s-%s" is forbidden: exceeded quota: pods, requested: pods=1, used: pods=60, limited: pods=60`, set.Name, p.word(5, suffixes))
	}
	set.Status.Conditions = []appsv1.ReplicaSetCondition{{Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Reason: "FailedCreate", Message: text, LastTransitionTime: p.minutesAgo(15)}}
	return []kube.Object{p.event(set, "FailedCreate", "Error creating: "+text)}
}

// enlarge starts the rollout of TooLarge.
func (p *packer) enlarge(d *appsv1.Deployment) []kube.Object {
	if p.Failure != TooLarge {
		return nil
	}
	requests := d.Spec.Template.Spec.Containers[0].Resources.Requests
	requests[corev1.ResourceCPU] = *resource.NewMilliQuantity(requests.Cpu().MilliValue()+16_000, resource.DecimalSI)
	set := p.replicaSet(d, "7c9b4d5f68", 2)
	d.Status.Replicas, d.Status.UpdatedReplicas = d.Status.Replicas+2, 2
	return append(append(p.pending(set, ""), p.pending(set, "")...), set)
}

// Scenes returns a cluster for each failure, and the variants in which another part of the work could grow.
func Scenes(nodes int, now time.Time) (scenes []Packed) {
	for _, failure := range Failures {
		scenes = append(scenes, Packed{Nodes: nodes, Now: now, Failure: failure})
	}
	return append(scenes,
		Packed{Nodes: nodes, Now: now, Failure: ZoneLost, OneNamespace: true, Constrained: true},
		Packed{Nodes: nodes, Now: now, Failure: ZoneLost, NoEvents: true},
		Packed{Nodes: nodes, Now: now, Failure: QuotaFull, OneNamespace: true},
	)
}

// Name tells a scene from the others of its size.
func (c Packed) Name() string {
	name := string(c.Failure)
	if c.OneNamespace {
		name += "-one-namespace"
	}
	if c.Constrained {
		name += "-constrained"
	}
	if c.NoEvents {
		name += "-no-events"
	}
	return name
}

// Covered fails unless the report names exactly the pods that are not ready, and the Deployments that lack ready, up-to-date pods.
func (c Packed) Covered(report *finding.Report) error {
	named := map[string]bool{}
	for _, f := range report.Findings {
		for _, pod := range f.Pods {
			named["Pod "+pod] = true
		}
		for _, workload := range f.Affected {
			named[workload.String()] = true
		}
	}
	for object := range c.Objects() {
		stuck := false
		switch o := object.(type) {
		case *corev1.Pod:
			stuck = !kube.PodReady(o)
		case *appsv1.Deployment:
			stuck = min(o.Status.ReadyReplicas, o.Status.UpdatedReplicas) < *o.Spec.Replicas
		}
		if ref := snapshot.RefOf(object); named[ref.String()] != stuck {
			return fmt.Errorf("%s: stuck is %v, and named in the report is %v", ref, stuck, !stuck)
		}
	}
	return nil
}

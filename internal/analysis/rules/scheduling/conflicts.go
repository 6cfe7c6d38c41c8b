package scheduling

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/pending"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

func explainHostPort(s *pending.State, v *rule.Verdict) {
	conflicts := conflictingPods(s, cause.HostPortConflict)
	ports := hostPorts(s.Pod)
	other := "the pod that uses it"
	where := s.Where()
	if s.Pinned() && len(s.Blocked) == 0 && s.PinnedNode() == "" {
		// The scheduler's count is about this pod alone. Each pod of a DaemonSet may be blocked on its own node.
		where = "the only node that the pod can run on"
	}
	switch {
	case len(conflicts) > 0:
		v.SetSummary("%s is already used by %s", s.Blocker.Key, listPods(s, conflicts))
		if owner := s.WorkloadRef(conflicts[0]); owner != s.Owner {
			v.Culprit = owner
			other = owner.String()
		}
	case len(ports) > 0:
		v.SetSummary("host port %s is already in use on %s", phrase.Either(ports), where)
	default:
		v.SetSummary("a host port that the pod needs is already in use on %s", where)
	}
	if s.Pod.Spec.HostNetwork {
		v.AddDetail("the pod uses hostNetwork, so each of its container ports is a host port")
	}
	if !explainOwnReplicas(s, v, conflicts) {
		v.AddFix(finding.Restarts, "give %s another host port, or remove %s if both do the same job", s.Owner, other).
			WithAction(finding.ChangeHostPort)
	}
	v.AddFix(finding.Restarts, "remove the host port from %s, and reach it through a Service", s.Owner).WithAction(finding.DropHostPort)
}

func hostPorts(pod *corev1.Pod) (ports []string) {
	for _, port := range schedulerutil.GetHostPorts(pod) {
		if number := phrase.Number(port.HostPort); !slices.Contains(ports, number) {
			ports = append(ports, number)
		}
	}
	return ports
}

// conflictingPods returns the pods that keep this one off the blocked nodes, with that cause.
func conflictingPods(s *pending.State, code cause.Code) (pods []*corev1.Pod) {
	seen := map[*corev1.Pod]bool{}
	for _, n := range s.Blocked {
		if b, _ := n.Blocker(code); b.Holder != nil && !seen[b.Holder] {
			seen[b.Holder] = true
			pods = append(pods, b.Holder)
		}
	}
	return pods
}

// listPods gives "web-1 on node-a and other/web-2 on node-b".
func listPods(s *pending.State, pods []*corev1.Pod) string {
	texts := make([]string, len(pods))
	for i, pod := range pods {
		texts[i] = placement.PodName(pod, s.Pod.Namespace) + " on " + pod.Spec.NodeName
	}
	return phrase.List(texts, 3)
}

// explainOwnReplicas explains a conflict with pods of the same workload. It is false if any are another's.
func explainOwnReplicas(s *pending.State, v *rule.Verdict, conflicts []*corev1.Pod) bool {
	if len(conflicts) == 0 {
		conflicts = replicasMatchingCount(s)
	}
	if len(conflicts) == 0 || slices.ContainsFunc(conflicts, func(p *corev1.Pod) bool { return s.WorkloadRef(p) != s.Owner }) {
		return false
	}
	const hash = appsv1.DefaultDeploymentUniqueLabelKey
	anyOld := slices.ContainsFunc(conflicts, func(p *corev1.Pod) bool { return p.Labels[hash] != s.Pod.Labels[hash] })
	w, known := kube.WorkloadOf(s.Find(s.Owner))
	tooManyReplicas := known && int(w.Desired) > len(conflicts)
	if anyOld && !tooManyReplicas {
		v.AddDetail("%s of %s itself. The rollout waits for the new pod before it stops an old one, so it blocks itself",
			phrase.Plural(len(conflicts), "that node runs an old pod", "those nodes run the old pods"), s.Owner)
		v.AddFix(finding.Restarts, "let %s stop an old pod first: maxSurge 0, maxUnavailable 1", s.Owner).WithAction(finding.SetStrategy)
		return true
	}
	v.AddDetail("%s of %s itself, and the cluster can fit only %d",
		phrase.Plural(len(conflicts), "that node runs a replica", "those nodes run replicas"), s.Owner, len(conflicts))
	v.AddFix(finding.Restarts, "add a node, or scale %s to %d", s.Owner, len(conflicts)).WithAction(finding.AddNode)
	return true
}

// replicasMatchingCount returns the workload's scheduled pods if there is one for each node that the scheduler counts.
// With no nodes to look at, they are then the likely conflicts.
func replicasMatchingCount(s *pending.State) (replicas []*corev1.Pod) {
	for _, pod := range s.Pods.In(s.Pod.Namespace) {
		if kube.PodScheduled(pod) && !kube.PodFinished(pod) && s.WorkloadRef(pod) == s.Owner {
			replicas = append(replicas, pod)
		}
	}
	if len(replicas) != s.Reason.Count {
		return nil
	}
	return replicas
}

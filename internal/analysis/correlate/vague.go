package correlate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
)

// likeness is what a vague verdict must share with a fuller one to be taken for more of the same.
type likeness struct {
	object finding.Ref
	state  string
}

// stateOf is roughly what a list of pods would show of the subject.
func stateOf(j Diagnosis) string {
	pod, isPod := j.Lineage[0].Object.(*corev1.Pod)
	switch {
	case !isPod:
		return ""
	case pod.DeletionTimestamp != nil:
		return "terminating"
	case kube.PodFinished(pod):
		return "ended"
	case !kube.PodScheduled(pod):
		return "pending"
	case !kube.HasMounted(pod):
		return "starting"
	}
	return "started"
}

func likenesses(j Diagnosis) []likeness {
	all := []likeness{{j.Lineage.Top(), stateOf(j)}}
	// A node that cannot start one pod's sandbox explains the other pods that wait there.
	pod, isPod := j.Lineage[0].Object.(*corev1.Pod)
	if isPod && stateOf(j) == "starting" && (j.Cause == cause.PostBindStartupStall || j.Culprit.Kind == "Node" || j.Variant != "" && j.Culprit.Kind == "Registry" && j.Cause == cause.RegistryUnreachable || !j.Vague && ofTheNode(j.Cause)) {
		all = append(all, likeness{kube.NodeRef(pod.Spec.NodeName), "starting"})
		if !j.Vague {
			all = append(all, likeness{kube.NodeRef(""), "starting"})
		}
	}
	return all
}

func ofTheNode(code cause.Code) bool { return breaksNode(code) || code == cause.IPExhaustion }

// setAsideVague takes out the vague verdicts that a fuller one explains.
func setAsideVague(due []Diagnosis) (kept, vague []Diagnosis) {
	explained := map[likeness]bool{}
	for _, j := range due {
		for _, l := range likenesses(j) {
			explained[l] = explained[l] || !j.Vague
		}
	}
	for _, j := range due {
		if j.Vague && slices.ContainsFunc(likenesses(j), func(l likeness) bool { return explained[l] }) {
			vague = append(vague, j)
		} else {
			kept = append(kept, j)
		}
	}
	return kept, vague
}

// adoptVague counts the subject of each such verdict among those of the finding that explains it.
func adoptVague(groups []*group, vague []Diagnosis) {
	hosts := map[likeness]*group{}
	for _, g := range slices.Backward(groups) {
		for _, j := range g.all() {
			for _, l := range likenesses(j) {
				if !j.Vague {
					hosts[l] = g
				}
			}
		}
	}
	for _, j := range vague {
		for _, l := range likenesses(j) {
			if host := hosts[l]; host != nil {
				j.Severity, j.Nodes = finding.Warning, nil
				host.absorbed = append(host.absorbed, j)
				break
			}
		}
	}
}

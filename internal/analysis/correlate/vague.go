package correlate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// likeness is what a vague verdict must share with a fuller one to be taken for more of the same.
type likeness struct {
	object finding.Ref
	state  string
}

// stateOf is roughly what a list of pods would show of the subject.
func stateOf(j Judged) string {
	pod, isPod := j.Lineage[0].Object.(*corev1.Pod)
	switch {
	case !isPod:
		return ""
	case pod.DeletionTimestamp != nil:
		return "terminating"
	case snapshot.Finished(pod):
		return "ended"
	case !snapshot.Bound(pod):
		return "pending"
	case !snapshot.HasMounted(pod):
		return "starting"
	}
	return "started"
}

func likenesses(j Judged) []likeness {
	all := []likeness{{j.Lineage.Top(), stateOf(j)}}
	// A node that cannot start one pod's sandbox explains the other pods that wait there.
	pod, isPod := j.Lineage[0].Object.(*corev1.Pod)
	if isPod && stateOf(j) == "starting" && (j.Cause == cause.PostBindStartupStall || j.Culprit.Kind == "Node" || j.Variant != "" && j.Culprit.Kind == "Registry" && j.Cause == cause.RegistryUnreachable || !j.Vague && ofTheNode(j.Cause)) {
		all = append(all, likeness{snapshot.NodeRef(pod.Spec.NodeName), "starting"})
		if !j.Vague {
			all = append(all, likeness{snapshot.NodeRef(""), "starting"})
		}
	}
	return all
}

func ofTheNode(code cause.Code) bool { return breaksNode(code) || code == cause.IPExhaustion }

// setAsideVague takes out the vague verdicts that a fuller one explains.
func setAsideVague(due []Judged) (kept, vague []Judged) {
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
func adoptVague(groups []*group, vague []Judged) {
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

package correlate

import (
	"slices"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
)

// podStage is roughly what a list of pods would show of a subject.
type podStage int

const (
	notAPod podStage = iota
	pending
	starting
	started
	ended
	terminating
)

func stageOf(d Diagnosis) podStage {
	pod := d.Pod()
	switch {
	case pod == nil:
		return notAPod
	case pod.DeletionTimestamp != nil:
		return terminating
	case kube.PodFinished(pod):
		return ended
	case !kube.PodScheduled(pod):
		return pending
	case !kube.HasMounted(pod):
		return starting
	}
	return started
}

// likeness is what a vague verdict must share with a fuller one to be taken for more of the same.
type likeness struct {
	object finding.Ref
	stage  podStage
}

func likenesses(d Diagnosis) []likeness {
	stage := stageOf(d)
	all := []likeness{{d.Lineage.Top(), stage}}
	if stage != starting || !pointsToNode(d) {
		return all
	}
	// A node that cannot start one pod's sandbox explains the other pods that wait there, and those whose node is not known.
	all = append(all, likeness{kube.NodeRef(d.Pod().Spec.NodeName), starting})
	if !d.Vague {
		all = append(all, likeness{kube.NodeRef(""), starting})
	}
	return all
}

// pointsToNode is true if the pod's node is, or may be, what keeps it from starting.
func pointsToNode(d Diagnosis) bool {
	switch {
	case d.Cause == cause.PostBindStartupStall, d.Culprit.Kind == "Node":
		return true
	case d.Cause == cause.RegistryUnreachable:
		// The variant marks the pull of the sandbox's own image.
		return d.Variant != "" && d.Culprit.Kind == "Registry"
	}
	return !d.Vague && isNodeFault(d.Cause)
}

func isNodeFault(code cause.Code) bool { return breaksNode(code) || code == cause.IPExhaustion }

// setAsideVague takes out the vague verdicts that a fuller one explains.
func setAsideVague(due []Diagnosis) (kept, vague []Diagnosis) {
	isExplained := map[likeness]bool{}
	for _, d := range due {
		for _, l := range likenesses(d) {
			isExplained[l] = isExplained[l] || !d.Vague
		}
	}
	for _, d := range due {
		if d.Vague && slices.ContainsFunc(likenesses(d), func(l likeness) bool { return isExplained[l] }) {
			vague = append(vague, d)
		} else {
			kept = append(kept, d)
		}
	}
	return kept, vague
}

// adoptVague counts the subject of each such verdict among those of the finding that explains it.
func adoptVague(groups []*group, vague []Diagnosis) {
	hosts := groupsByLikeness(groups)
	for _, d := range vague {
		for _, l := range likenesses(d) {
			if host := hosts[l]; host != nil {
				// It adds nothing to the finding's severity or to its list of nodes.
				d.Severity = finding.Warning
				d.Nodes = nil
				host.absorbed = append(host.absorbed, d)
				break
			}
		}
	}
}

// groupsByLikeness returns the first group that explains each likeness.
func groupsByLikeness(groups []*group) map[likeness]*group {
	hosts := map[likeness]*group{}
	for _, g := range groups {
		for _, d := range g.all() {
			for _, l := range likenesses(d) {
				if !d.Vague && hosts[l] == nil {
					hosts[l] = g
				}
			}
		}
	}
	return hosts
}

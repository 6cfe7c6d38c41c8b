package disruption

import (
	"strings"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Blocked finds evictions that were refused and have not gone through since.
var Blocked = rule.Rule[*Evictions]{
	Name:     "blocked eviction",
	Reads:    []snapshot.Kind{snapshot.PDBs, snapshot.Nodes},
	Applies:  (*Evictions).hasRefusals,
	Diagnose: diagnoseBlocked,
}

// WebhookDenialAdvice is the first thing to do about a webhook that denies an eviction.
const WebhookDenialAdvice = "read the webhook's message. " +
	"If an operator moves the pod instead, check that the operator is running and the node is cordoned"

const askOwnersAdvice = "ask the pod's owners whether it can be moved now, or wait until its work is done"

func diagnoseBlocked(p *rule.Pass, e *Evictions) *rule.Verdict {
	refusals := e.standingRefusals(p)
	if len(refusals) == 0 {
		return nil
	}
	v := p.Verdict(cause.EvictionBlocked, refusals[0].event.First)
	v.Severity = finding.High
	refusals.citeLast(v, 2)
	lead := cannotEvict(refusals.evictor().String(), refusals.last().Name, refusals.node())
	refuser := refusals.refuser()
	switch refusals.last().Refuser {
	case message.ByBudget:
		return explainPDBRefusal(p, v, lead, refusals, e.Lineage)
	case message.ByWebhook:
		v.SetSharedCulprit(finding.Ref{Kind: "Webhook", Name: refuser})
		v.SetSummary("%s: %s denies it", lead, strings.TrimSpace("admission webhook "+refuser))
		v.AddFix(finding.Safe, WebhookDenialAdvice)
	default:
		v.SetSummary("%s: the annotation %s forbids it", lead, refuser)
		v.AddFix(finding.Safe, askOwnersAdvice)
		v.AddWeakeningFix("if the pod can be moved, remove that annotation from it and from its pod template")
	}
	return v
}

// cannotEvict begins a summary. Any of its arguments may be unknown.
func cannotEvict(evictor, pod, node string) string {
	what := "a pod"
	if pod != "" {
		what = "pod " + pod
	}
	if node != "" && node != snapshot.Unnamed {
		what += " from node " + node
	}
	return phrase.Or(evictor, "a drain") + " cannot evict " + what
}

// standingRefusals returns the refusals that nothing has overtaken.
func (e *Evictions) standingRefusals(p *rule.Pass) steps {
	removedSince := map[string]bool{}
	for _, s := range e.steps.with(message.Refused, message.Removed, message.Restarted) {
		removedSince[s.Name] = s.Sign != message.Refused
	}
	return filter(e.steps.with(message.Refused), func(s step) bool { return !removedSince[s.Name] && !isOutdated(p, s) })
}

// isOutdated reports whether the refused pod is gone, or the refusal is known to be old.
func isOutdated(p *rule.Pass, refusal step) bool {
	if refusal.Name != "" && p.Pods.Presence(refusal.Namespace, refusal.Name) == snapshot.Missing {
		return true
	}
	if pod := p.Pods.Get(refusal.Namespace, refusal.Name); pod != nil && p.Observed(pod, snapshot.Times) {
		createdSince := !refusal.at().IsZero() && pod.CreationTimestamp.After(refusal.at())
		return createdSince || !p.Current(refusal.event)
	}
	// Without the pod's times, an old refusal is outdated only if the pods were read for this question.
	return p.Attempted(snapshot.Pods) && !p.Current(refusal.event)
}

// explainPDBRefusal completes the verdict, or returns nil if the PodDisruptionBudget now allows the eviction.
func explainPDBRefusal(p *rule.Pass, v *rule.Verdict, lead string, refusals steps, lineage snapshot.Lineage) *rule.Verdict {
	pdb := refusingPDB(p, lineage, refusals.refuser())
	if selecting := selectingPDBs(p, lineage); len(selecting) > 1 {
		ExplainPDBs(p, v, lead, selecting, lineage)
		return v
	}
	statusObserved := pdb != nil && p.Observed(pdb, snapshot.Status)
	switch {
	case statusObserved && kube.PDBAllowsDisruption(pdb):
		return nil
	case !statusObserved && refusals.last().Overlap:
		explainUnseenOverlap(p, v, lead, lineage)
	case pdb == nil:
		explainUnseenPDB(p, v, lead, refusals.refuser(), lineage)
	default:
		explainPDB(p, v, lead, pdb, lineage)
		waitForReplacement(p, v, pdb, lineage)
	}
	return v
}

package correlate

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// examples is how many verdicts beside the lead have a say in a finding's text.
const examples = 3

func write(p *rule.Pass, g *group) finding.Finding {
	lead := g.lead()
	f := finding.Finding{
		Cause: lead.Cause, Stage: lead.Cause.Stage(), Confidence: lead.Confidence,
		Subject: lead.Lineage.Top(), Culprit: lead.Culprit, Location: lead.Location, Summary: lead.Summary,
		Pods: []string{}, Loop: lead.Loop, Nodes: slices.Clone(lead.Nodes), Capacity: slices.Clone(lead.Capacity),
		Evidence: append([]finding.Evidence{}, lead.Evidence...), Fixes: append([]finding.Fix{}, lead.Fixes...), Next: append([]string{}, lead.Next...),
	}
	detail := slices.Clone(lead.Detail)
	seen, summaries := map[finding.Ref]bool{}, []string{lead.Summary}
	for _, j := range g.all() {
		f.Since = kube.Oldest(f.Since, j.Since).UTC()
		if severity := severityOf(p, j); severity.Rank() > f.Severity.Rank() {
			f.Severity = severity
		}
		if pod, ok := j.Lineage[0].Object.(*corev1.Pod); ok {
			f.Pods = append(f.Pods, strings.TrimPrefix(pod.Namespace+"/"+pod.Name, "/"))
		}
		if top := j.Lineage.Top(); !seen[top] {
			seen[top], f.Affected = true, append(f.Affected, top)
		}
		if f.Nodes == nil {
			f.Nodes = slices.Clone(j.Nodes)
		}
		if !j.Vague && len(summaries) <= examples && !slices.Contains(summaries, j.Summary) && (j.Culprit != lead.Culprit || j.Cause != lead.Cause || j.Lineage.Top() != lead.Lineage.Top()) {
			summaries = append(summaries, j.Summary)
			detail = append(detail, fmt.Sprintf("For %s, %s", j.Lineage[0].Ref, phrase.Lower(j.Summary)))
			f.Evidence = appendNew(f.Evidence, j.Evidence[:min(1, len(j.Evidence))]...)
			if len(j.Fixes) > 0 && j.Cause == lead.Cause && !slices.ContainsFunc(f.Fixes, func(fix finding.Fix) bool { return fix.Summary == j.Fixes[0].Summary }) && len(j.Fixes[0].Commands) > 0 {
				f.Fixes = append(f.Fixes, j.Fixes[0])
			}
		}
	}
	slices.Sort(f.Pods)
	f.Pods = slices.Compact(f.Pods)
	slices.SortFunc(f.Affected, func(a, b finding.Ref) int { return strings.Compare(a.String(), b.String()) })

	id := byOwner(lead)
	if lead.Shared && !slices.ContainsFunc(g.members, func(j Diagnosis) bool { return byCulprit(j) != byCulprit(lead) }) {
		id = byCulprit(lead)
		if len(f.Affected) > 1 {
			f.Subject = lead.Culprit
		}
	}
	if len(f.Affected) > 1 {
		names := make([]string, len(f.Affected))
		for i, ref := range f.Affected {
			names[i] = ref.String()
		}
		detail = append(detail, "It holds up "+phrase.List(names, 12)+".")
	} else if held := holdsUp(p, lead); held != "" {
		detail = append(detail, held)
	}
	if pod, ok := lead.Lineage[0].Object.(*corev1.Pod); ok && pod.Name != f.Subject.Name && pod.Name[0] != '(' && !strings.Contains(f.Summary+strings.Join(detail, " "), pod.Name) {
		detail = append(detail, whichPod(pod, len(f.Pods)))
	}
	f.Fixes = harmlessFirst(p, lead, f.Fixes)
	f.Detail = strings.Join(detail, " ")
	digest := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%s", id.cause, id.object, id.variant))
	f.ID = hex.EncodeToString(digest[:6])
	return f
}

// harmlessFirst puts last the advice that loses data or removes a safeguard. If there is no other, it leads with a look.
func harmlessFirst(p *rule.Pass, lead Diagnosis, advice []finding.Fix) []finding.Fix {
	harmless := slices.DeleteFunc(slices.Clone(advice), func(f finding.Fix) bool { return !f.Harmless() })
	drastic := slices.DeleteFunc(advice, finding.Fix.Harmless)
	if len(harmless) == 0 && len(drastic) > 0 {
		look := finding.Fix{Summary: "Check with its owners first: the way past this loses data or removes a safeguard", Risk: finding.Safe}
		if command := p.Kubectl.On("describe", lead.Lineage[0].Ref); command != "" {
			look.Commands = []string{command}
		}
		harmless = append(harmless, look)
	}
	return append(harmless, drastic...)
}

func whichPod(pod *corev1.Pod, of int) string {
	text := phrase.Plural(of, "The pod is ", fmt.Sprintf("One of the %d pods is ", of)) + pod.Name
	if pod.Spec.NodeName != "" {
		text += ", on " + pod.Spec.NodeName
	}
	return text + "."
}

// outdatedPod returns the verdict's pod if that is of an older revision than its StatefulSet's.
func outdatedPod(j Diagnosis) *corev1.Pod {
	pod, isPod := j.Lineage[0].Object.(*corev1.Pod)
	set, inSet := j.Lineage.Workload().Object.(*appsv1.StatefulSet)
	if !isPod || !inSet || pod.DeletionTimestamp != nil || kube.PodReady(pod) || j.Cause == cause.NodeLost {
		return nil
	}
	if revision := pod.Labels[appsv1.ControllerRevisionHashLabelKey]; revision == "" || set.Status.UpdateRevision == "" || revision == set.Status.UpdateRevision {
		return nil
	}
	return pod
}

func appendNew[T comparable](have []T, more ...T) []T {
	for _, item := range more {
		if !slices.Contains(have, item) {
			have = append(have, item)
		}
	}
	return have
}

// severityOf is critical, unless the rule says otherwise, when a workload that should be serving has no ready pod.
func severityOf(p *rule.Pass, j Diagnosis) finding.Severity {
	if j.Severity != "" {
		return j.Severity
	}
	author := j.Lineage.Workload()
	if !slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController"}, author.Ref.Kind) || j.Lineage[0].Object == nil || j.Lineage[0].Object.GetDeletionTimestamp() != nil {
		return finding.High
	}
	w, known := kube.WorkloadOf(author.Object)
	if known && p.Shows(author.Object, snapshot.Status) {
		if w.Ready == 0 && w.Desired > 0 {
			return finding.Critical
		}
		return finding.High
	}
	if p.Pods.Known(author.Ref.Namespace) && !serving(p, author.Ref.Namespace)[author.Ref] {
		return finding.Critical
	}
	return finding.High
}

type servingIn string

// serving returns the workloads of a namespace that have a ready pod.
func serving(p *rule.Pass, namespace string) map[finding.Ref]bool {
	return rule.Memo(p, servingIn(namespace), func() map[finding.Ref]bool {
		authors := map[finding.Ref]bool{}
		for _, pod := range p.Pods.In(namespace) {
			if kube.PodReady(pod) {
				authors[p.WorkloadRef(pod)] = true
			}
		}
		return authors
	})
}

// holdsUp says what else waits because of a verdict.
func holdsUp(p *rule.Pass, j Diagnosis) string {
	subject := j.Lineage[0].Object
	if pod, ok := subject.(*corev1.Pod); subject == nil || (ok && kube.PodFinished(pod)) {
		return ""
	}
	switch o := j.Lineage.Workload().Object.(type) {
	case *appsv1.Deployment:
		if old := o.Status.Replicas - o.Status.UpdatedReplicas; old > 0 && subject.GetDeletionTimestamp() == nil && !o.Spec.Paused {
			return fmt.Sprintf("It holds up the rollout: %s of the old version %s still there.", phrase.Count(old, "pod"), phrase.Plural(old, "is", "are"))
		}
	case *appsv1.StatefulSet:
		w, _ := kube.WorkloadOf(o)
		if later := w.Desired - w.Existing; later > 0 && subject != kube.Object(o) && o.Spec.PodManagementPolicy != appsv1.ParallelPodManagement && p.Shows(o, snapshot.Spec) {
			return fmt.Sprintf("It holds up %s, which %s created only once this one is ready.", phrase.Count(later, "later replica"), phrase.Plural(later, "is", "are"))
		}
		if o.Status.UpdateRevision != o.Status.CurrentRevision && outdatedPod(j) == nil {
			return "It holds up the rollout, which goes on only once this pod is ready."
		}
	case *batchv1.CronJob:
		if o.Spec.ConcurrencyPolicy == batchv1.ForbidConcurrent && len(o.Status.Active) > 0 && subject != kube.Object(o) {
			return "Its concurrencyPolicy is Forbid, so every later run is skipped for as long as this one lasts."
		}
	}
	return ""
}

package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/correlate"
	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/disruption"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/fix/search"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/simulate/rollout"
	"github.com/whystuck/whystuck/internal/source/live"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Drain is a drain to foresee, as by kubectl drain --ignore-daemonsets with the flags of the same names.
type Drain struct {
	Nodes                     []string
	Force, DeleteEmptyDirData bool
	Cluster                   *snapshot.Snapshot
	// Evict, if set, makes a dry run of a pod's eviction.
	Evict    func(context.Context, *corev1.Pod) error
	Question rule.Question
}

// daemonSetOf returns the name of the DaemonSet that controls a pod, or nothing.
func daemonSetOf(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "DaemonSet" && owner.APIVersion == "apps/v1" {
		return owner.Name
	}
	return ""
}

// unmanaged is true of a pod without a controller, or whose DaemonSet is gone.
func unmanaged(s *snapshot.Snapshot, pod *corev1.Pod) bool {
	if name := daemonSetOf(pod); name != "" {
		return s.DaemonSets.Presence(pod.Namespace, name) == snapshot.Missing
	}
	return metav1.GetControllerOfNoCopy(pod) == nil
}

// pods returns those that kubectl drain evicts and then waits for. Finished and Terminating pods are among them.
func (d Drain) pods(s *snapshot.Snapshot) (pods []*corev1.Pod) {
	for _, node := range d.Nodes {
		for _, pod := range s.PodsOn(node) {
			_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
			ignoredDaemon := daemonSetOf(pod) != "" && !kube.PodFinished(pod) && !unmanaged(s, pod)
			if !mirror && !ignoredDaemon {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

// active is true of a pod that has neither finished nor been deleted.
func active(pod *corev1.Pod) bool { return !kube.PodFinished(pod) && pod.DeletionTimestamp == nil }

func (d Drain) needs(s *snapshot.Snapshot) []snapshot.Need {
	needs := []snapshot.Need{snapshot.List(snapshot.Nodes, ""), snapshot.List(snapshot.Pods, ""), snapshot.List(snapshot.PDBs, ""), snapshot.List(snapshot.ValidatingWebhooks, "")}
	for _, node := range d.Nodes {
		for _, pod := range s.PodsOn(node) {
			if daemonSetOf(pod) != "" {
				needs = append(needs, snapshot.List(snapshot.DaemonSets, pod.Namespace).IfAvailable())
			}
		}
	}
	for _, pod := range d.pods(s) {
		if needs = append(needs, terminationNeeds(pod)...); !active(pod) {
			continue
		}
		for _, kind := range []snapshot.Kind{snapshot.Deployments, snapshot.ReplicaSets, snapshot.StatefulSets, snapshot.Jobs} {
			needs = append(needs, snapshot.List(kind, pod.Namespace))
		}
		if author := s.Lineage(pod).Workload().Object; kube.TemplateOf(author) != nil {
			needs = append(needs, rollout.Needs(s, author)...)
		}
		needs = append(needs, placement.Needs(s, pod)...)
	}
	return append(needs, scheduling.SupplyNeeds()...)
}

// Lacking returns the evidence that foreseeing the drain needs next.
func (d Drain) Lacking(s *snapshot.Snapshot) []snapshot.Need { return lacking(s, d.needs(s)) }

// drain is one run.
type drain struct {
	Drain
	*check
	// denied holds what webhooks answer, and guards the webhooks that could not be asked.
	denied map[*corev1.Pod]message.Refusal
	guards map[*corev1.Pod][]string
	fates  []rollout.Fate
	// stays has the reasons of the pods that are kept by something that the replay does not have.
	stays map[*corev1.Pod]string
}

// Run foresees the drain.
func (d Drain) Run(ctx context.Context) (*finding.Report, error) {
	s := d.Cluster
	if !search.Placeable(s) || !s.Pods.Known("") {
		return nil, errors.New("a drain can be foreseen only with all the nodes and the pods of all namespaces, and those could not be read")
	}
	var cordoned []kube.Object
	for _, name := range d.Nodes {
		node := s.Nodes.Get("", name)
		if node == nil {
			return nil, fmt.Errorf("there is no node %q", name)
		}
		node = node.DeepCopy()
		node.Spec.Unschedulable, cordoned = true, append(cordoned, node)
	}
	cluster, err := placement.New(ctx, s)
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	r := &drain{Drain: d, denied: map[*corev1.Pod]message.Refusal{}, guards: map[*corev1.Pod][]string{}, stays: map[*corev1.Pod]string{}}
	r.check = &check{Request: Request{Cluster: s}, applied: &applied{before: s, after: s.With(snapshot.Overlay{Put: cordoned})}}
	r.askWebhooks(ctx)
	r.scenario = rollout.Scenario{Before: s, After: r.after, Cluster: cluster, Predicting: true}
	r.scenario.Evict = slices.DeleteFunc(d.pods(s), func(pod *corev1.Pod) bool { _, denied := r.denied[pod]; return denied || !active(pod) })
	world, outcome := r.replay()
	if outcome == nil {
		return nil, errors.New("the nodes have too many pods to replay; give fewer at a time")
	}
	r.fates, d.Question.Leaving = outcome.Fates(), d.Nodes
	report, err := diagnose.Options{NoFixes: true}.Conclude(ctx, world, d.Question, r.verdicts)
	if err != nil {
		return nil, err
	}
	report.Drain = r.summary()
	r.skipUnreadBudgets()
	r.finish(report, d.needs(s))
	certainlyBlocked := slices.ContainsFunc(report.Findings, func(f finding.Finding) bool { return f.Severity != finding.Warning })
	report.Drain.Uncertain = (report.Drain.Finishes && report.Inconclusive) || (!report.Drain.Finishes && !certainlyBlocked)
	report.Checked = finding.Checked{Pods: len(report.Drain.Pods)}
	return report, nil
}

// skipUnreadBudgets notes the namespaces whose PodDisruptionBudgets are unknown.
func (r *drain) skipUnreadBudgets() {
	all := snapshot.List(snapshot.PDBs, "")
	for _, pod := range r.scenario.Evict {
		if r.before.PDBs.Known(pod.Namespace) {
			continue
		}
		if _, failed := r.before.Attempt(all); failed {
			r.inconclusive = true
		} else {
			// A dump has no trace of a list that is empty, so there may well be none.
			r.skip(all.String(), finding.NotInInput)
		}
	}
}

// askWebhooks makes a dry run of each eviction, about which any webhook or policy may have a say.
func (r *drain) askWebhooks(ctx context.Context) {
	pods := r.pods(r.before)
	errs := inParallel(len(pods), func(i int) error {
		if r.Evict == nil {
			return errors.New("only a live cluster can be asked")
		}
		return r.Evict(ctx, pods[i])
	})
	for i, pod := range pods {
		err, refusal := errs[i], &live.Refusal{}
		refused := errors.As(err, &refusal)
		said := message.Admission(refusal.Message)
		unasked := err != nil && (!refused || said.Cause == cause.RBACForbidden || message.NoDryRun(refusal.Message))
		if refused && guarded(said.Cause) {
			r.denied[pod] = said
		} else if guards := admit.EvictionGuards(r.before, pod.Namespace); unasked && len(guards) > 0 {
			r.guards[pod] = guards
			r.skip("eviction webhook "+phrase.List(guards, 3), phrase.Clip(err.Error(), 200))
		}
	}
}

func (r *drain) verdicts(p *rule.Pass) (judged []correlate.Diagnosis) {
	stuck := r.stuck(p)
	for _, j := range stuck {
		j.AddDetail("that is once %s drained", phrase.Plural(len(r.Nodes), r.Nodes[0]+" is", phrase.List(r.Nodes, 3)+" are"))
	}
	about := func(pod *corev1.Pod, severity finding.Severity) correlate.Diagnosis {
		j := correlate.Diagnosis{Verdict: p.Verdict(cause.EvictionBlocked, time.Time{}), Lineage: r.before.Lineage(pod)}
		j.Severity, judged = severity, append(judged, j)
		j.Cite(pod, "runs on %s", pod.Spec.NodeName)
		return j
	}
	for _, fate := range r.fates {
		if len(fate.Budgets) == 0 {
			continue
		}
		j := about(fate.Pod, finding.High)
		lead := fmt.Sprintf("the drain of %s would never evict pod %s", fate.Pod.Spec.NodeName, fate.Pod.Name)
		if len(fate.Budgets) == 1 && kube.PDBStalled(fate.Budgets[0]) {
			explainStalledBudget(p, j.Verdict, lead, fate.Budgets[0])
		} else if i := slices.IndexFunc(stuck, func(s correlate.Diagnosis) bool { return s.Lineage.Top() == j.Lineage.Top() }); i >= 0 && len(fate.Budgets) == 1 && fate.Budgets[0].Status.DisruptionsAllowed > 0 {
			j.SetSharedCulprit(snapshot.RefOf(fate.Budgets[0]))
			j.SetSummary("%s: PodDisruptionBudget %q waits for the replacement of an evicted pod, which does not get ready", lead, fate.Budgets[0].Name)
			if j.Behind = []finding.Ref{j.Lineage.Top()}; stuck[i].Severity == finding.Warning {
				j.Confidence, j.Severity, r.stays[fate.Pod] = stuck[i].Confidence, finding.Warning, "until a node comes"
				j.SetSummary("the drain of %s would evict pod %s only if a node comes: PodDisruptionBudget %q waits for the replacement of an evicted pod", fate.Pod.Spec.NodeName, fate.Pod.Name, fate.Budgets[0].Name)
			}
			j.AddFix(finding.Safe, "first make sure that the replacement can run")
		} else {
			disruption.ExplainPDBs(p, j.Verdict, lead, fate.Budgets, j.Lineage)
		}
	}
	for _, pod := range r.pods(r.before) {
		r.hindrances(p, pod, about)
		if v, why := r.neverGoes(p, pod); v != nil {
			r.stays[pod], judged = why, append(judged, correlate.Diagnosis{Verdict: v, Lineage: r.before.Lineage(pod)})
		}
	}
	return r.timeless(append(judged, stuck...))
}

func explainStalledBudget(p *rule.Pass, v *rule.Verdict, lead string, budget *policyv1.PodDisruptionBudget) {
	v.SetSharedCulprit(snapshot.RefOf(budget))
	if failure, failed := kube.PDBSyncFailure(budget); failed {
		v.SetSummary("%s: PodDisruptionBudget %q is in SyncFailed, and allows no disruption: %s", lead, budget.Name, phrase.Quote(failure))
		v.AddDetail("with maxUnavailable or a percentage, every pod that it selects needs a controller that has a scale. Its counts of healthy pods are from before the failure")
		v.Cite(budget, "DisruptionAllowed is False, SyncFailed: %s", phrase.Quote(failure))
		v.AddFix(finding.Safe, "narrow the selector of PodDisruptionBudget %q, or change the labels of the pods that it is not meant for, such as a Job's", budget.Name).
			WithCommands(p.Kubectl.Command(budget.Namespace, "get", "pods", "--show-labels", "-l", metav1.FormatLabelSelector(budget.Spec.Selector)))
		v.AddFix(finding.Safe, "give it minAvailable as a whole number, which needs no scale")
		return
	}
	v.LimitConfidence(finding.Likely)
	v.SetSummary("%s: the status of PodDisruptionBudget %q is out of date, and the eviction API refuses until it is updated", lead, budget.Name)
	v.AddDetail("that takes a moment after a change. If it lasts, the disruption controller is not running, or fails on this object")
	v.Cite(budget, "generation %d, observedGeneration %d, disruptionsAllowed %d", budget.Generation, budget.Status.ObservedGeneration, budget.Status.DisruptionsAllowed)
	v.AddFix(finding.Safe, "read its events, and check that kube-controller-manager runs").WithCommands(p.Kubectl.On("describe", v.Culprit))
}

func emptyDirs(pod *corev1.Pod) (names []string) {
	for _, v := range pod.Spec.Volumes {
		if v.EmptyDir != nil {
			names = append(names, v.Name)
		}
	}
	return names
}

// refuses returns the flag without which kubectl does not begin to drain a node that has the pod.
func (d Drain) refuses(pod *corev1.Pod) string {
	switch {
	case kube.PodFinished(pod):
	case unmanaged(d.Cluster, pod) && !d.Force:
		return "--force"
	case len(emptyDirs(pod)) > 0 && !d.DeleteEmptyDirData:
		return "--delete-emptydir-data"
	}
	return ""
}

// hindrances gives a verdict on what stands in the way of one pod's eviction, budgets aside.
func (r *drain) hindrances(p *rule.Pass, pod *corev1.Pod, about func(*corev1.Pod, finding.Severity) correlate.Diagnosis) {
	annotation, sender := message.Pins(pod.Annotations)
	said, denied := r.denied[pod]
	switch flag := r.refuses(pod); {
	case denied && said.Sign == message.PolicyDenied:
		j := about(pod, finding.High)
		j.SetSharedCulprit(finding.Ref{Kind: "ValidatingAdmissionPolicy", Name: said.Name})
		j.SetSummary("ValidatingAdmissionPolicy %q would refuse the eviction: %s", said.Name, phrase.Quote(said.Detail))
		j.AddFix(finding.Safe, "do as its message says, or ask the policy's owners")
	case denied:
		j := about(pod, finding.High)
		j.SetSharedCulprit(finding.Ref{Kind: "Webhook", Name: said.Name})
		j.SetSummary("admission webhook %q would refuse the eviction: %s", said.Name, phrase.Quote(said.Detail))
		j.AddFix(finding.Safe, "read the webhook's reason; one that has an operator move the pod instead needs that operator running, and the node cordoned")
	case flag == "--force":
		j := about(pod, finding.High)
		j.SetSummary("kubectl would refuse to drain %s: pod %s has no controller, so nothing would make it again", pod.Spec.NodeName, pod.Name)
		j.AddFix(finding.Safe, "create it on another node first, or put it in a Deployment")
		j.AddFix(finding.Destructive, "drain with --force, which loses it")
	case flag != "":
		j := about(pod, finding.High)
		j.SetSharedCulprit(kube.NodeRef(pod.Spec.NodeName))
		j.SetSummary("kubectl would refuse to drain %s, because pods there keep local data in emptyDir volumes", pod.Spec.NodeName)
		j.Cite(pod, "has emptyDir %s", phrase.List(emptyDirs(pod), 3))
		j.AddFix(finding.Safe, "see what its emptyDir volumes hold, and copy out what has to be kept")
		j.AddFix(finding.Destructive, "if those hold only caches and scratch files, drain with --delete-emptydir-data")
	case !active(pod):
	case rollout.EndsItsJob(r.before, pod):
		j := about(pod, finding.High)
		j.SetSummary("evicting pod %s would fail its Job, which has no retry left", pod.Name)
		j.AddFix(finding.Safe, "let the Job end before the drain, or give it a podFailurePolicy that ignores the condition DisruptionTarget")
	case annotation != "":
		j := about(pod, finding.Warning)
		j.SetSummary("pod %s has the annotation %s: kubectl drain evicts it all the same, but %s would not", pod.Name, annotation, sender)
		j.AddFix(finding.Safe, "ask its owners whether it may be moved now")
	case len(r.guards[pod]) > 0:
		j := about(pod, finding.Warning)
		j.SetSharedCulprit(finding.Ref{Kind: "Webhook", Name: r.guards[pod][0]})
		j.LimitConfidence(finding.Possible)
		j.SetSummary("admission webhook %q has a say about evictions, and could not be asked", r.guards[pod][0])
		j.AddFix(finding.Safe, "ask it with a dry run").WithCommands(p.Kubectl.On("drain", kube.NodeRef(pod.Spec.NodeName), "--ignore-daemonsets", "--dry-run=server"))
	}
}

func (r *drain) summary() *finding.Drain {
	d := &finding.Drain{Nodes: r.Nodes, Finishes: true, Pods: []finding.Move{}}
	pods := r.pods(r.before)
	for _, pod := range pods {
		// kubectl evicts nothing from a node while one pod there needs a flag.
		refused := slices.IndexFunc(pods, func(other *corev1.Pod) bool {
			return other.Spec.NodeName == pod.Spec.NodeName && r.refuses(other) != ""
		})
		move := finding.Move{Pod: pod.Namespace + "/" + pod.Name, From: pod.Spec.NodeName, Fate: finding.Stays}
		i := slices.IndexFunc(r.fates, func(f rollout.Fate) bool { return f.Pod == pod })
		switch said, denied := r.denied[pod]; {
		case denied && said.Sign == message.PolicyDenied:
			move.Why = "policy " + said.Name
		case denied:
			move.Why = "webhook " + said.Name
		case r.refuses(pod) != "":
			move.Why = "needs " + r.refuses(pod)
		case r.stays[pod] != "":
			move.Why = r.stays[pod]
		case !active(pod):
			// It is as good as gone, and nothing takes its place.
			continue
		case refused >= 0:
			move.Why = "the drain does not begin without " + r.refuses(pods[refused])
		case len(r.fates[i].Budgets) > 0:
			move.Why = "PodDisruptionBudget " + phrase.List(kube.Names(r.fates[i].Budgets), 3)
		case !r.fates[i].Replaced:
			move.Fate = finding.Lost
		case r.fates[i].Node == "":
			move.Fate = finding.Stranded
		default:
			move.Fate, move.To = finding.Moves, r.fates[i].Node
		}
		d.Finishes, d.Pods = d.Finishes && move.Fate != finding.Stays, append(d.Pods, move)
	}
	return d
}

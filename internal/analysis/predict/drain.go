package predict

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/autoscaling"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/fix"
	"github.com/whystuck/whystuck/internal/fix/search"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/simulate/rollout"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Drain is a run of kubectl drain --ignore-daemonsets, with the flags of the same names.
type Drain struct {
	Nodes                     []string
	Force, DeleteEmptyDirData bool
	Cluster                   *snapshot.Snapshot
	// TryEvictions, if set, makes a dry run of each pod's eviction, and returns the answers in the same order.
	TryEvictions func([]*corev1.Pod) []EvictionDryRun
}

// EvictionDryRun is what admission says about one eviction. It is empty if admission allows it.
type EvictionDryRun struct {
	// Denial is set if a webhook or a policy denies it.
	Denial *message.Refusal
	// Unanswered says why admission could not be asked.
	Unanswered string
}

// daemonSetOf returns the name of the DaemonSet that controls a pod, or "".
func daemonSetOf(pod *corev1.Pod) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.Kind != "DaemonSet" || owner.APIVersion != "apps/v1" {
		return ""
	}
	return owner.Name
}

// isUnmanaged is true for a pod that has no controller, or whose DaemonSet is gone.
func (d Drain) isUnmanaged(pod *corev1.Pod) bool {
	if name := daemonSetOf(pod); name != "" {
		return d.Cluster.DaemonSets.Presence(pod.Namespace, name) == snapshot.Missing
	}
	return metav1.GetControllerOfNoCopy(pod) == nil
}

// podsToEvict returns the pods that kubectl drain evicts and then waits for. They include finished and Terminating pods.
func (d Drain) podsToEvict() (pods []*corev1.Pod) {
	for _, node := range d.Nodes {
		for _, pod := range d.Cluster.PodsOn(node) {
			_, isMirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
			isDaemon := daemonSetOf(pod) != "" && !kube.PodFinished(pod) && !d.isUnmanaged(pod)
			if !isMirror && !isDaemon {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

func isActive(pod *corev1.Pod) bool { return !kube.PodFinished(pod) && pod.DeletionTimestamp == nil }

// The flags of kubectl drain that allow a loss.
const (
	forceFlag    = "--force"
	emptyDirFlag = "--delete-emptydir-data"
)

// missingFlag returns the flag without which kubectl does not start to drain the pod's node, or "".
func (d Drain) missingFlag(pod *corev1.Pod) string {
	switch {
	case kube.PodFinished(pod):
		return ""
	case d.isUnmanaged(pod) && !d.Force:
		return forceFlag
	case len(emptyDirs(pod)) > 0 && !d.DeleteEmptyDirData:
		return emptyDirFlag
	}
	return ""
}

func emptyDirs(pod *corev1.Pod) (names []string) {
	for _, volume := range pod.Spec.Volumes {
		if volume.EmptyDir != nil {
			names = append(names, volume.Name)
		}
	}
	return names
}

// Needs lists the evidence that the prediction reads. The list grows as the snapshot does.
func (d Drain) Needs() (needs []snapshot.Need) {
	for _, kind := range []snapshot.Kind{snapshot.Nodes, snapshot.Pods, snapshot.PDBs, snapshot.ValidatingWebhooks} {
		needs = append(needs, snapshot.List(kind, ""))
	}
	for _, node := range d.Nodes {
		for _, pod := range d.Cluster.PodsOn(node) {
			if daemonSetOf(pod) != "" {
				needs = append(needs, snapshot.List(snapshot.DaemonSets, pod.Namespace).IfAvailable())
			}
		}
	}
	for _, pod := range d.podsToEvict() {
		needs = append(needs, terminationNeeds(pod)...)
		needs = append(needs, fix.RetainNeeds(d.Cluster, pod)...)
		if isActive(pod) {
			needs = append(needs, replacementNeeds(d.Cluster, pod)...)
		}
	}
	return append(needs, autoscaling.Needs()...)
}

func replacementNeeds(s *snapshot.Snapshot, pod *corev1.Pod) (needs []snapshot.Need) {
	for _, kind := range []snapshot.Kind{snapshot.Deployments, snapshot.ReplicaSets, snapshot.StatefulSets, snapshot.Jobs} {
		needs = append(needs, snapshot.List(kind, pod.Namespace))
	}
	if workload := s.Lineage(pod).Workload().Object; kube.TemplateOf(workload) != nil {
		needs = append(needs, rollout.Needs(s, workload)...)
	}
	return append(needs, placement.Needs(s, pod)...)
}

// drainPrediction is one run of a Drain.
type drainPrediction struct {
	Drain
	*prediction
	pods []*corev1.Pod
	// denials has what webhooks and policies answered, and unaskedWebhooks the webhooks that could not be asked.
	denials         map[*corev1.Pod]message.Refusal
	unaskedWebhooks map[*corev1.Pod][]string
	fates           []rollout.Fate
	// stays says in a few words why a pod stays, where the simulation does not show that.
	stays map[*corev1.Pod]string
}

// Run reports whether the drain would finish, and where the pods would go.
func (d Drain) Run(ctx context.Context, q rule.Question) (*finding.Report, error) {
	before := d.Cluster
	if !search.Placeable(before) || !before.Pods.Known("") {
		return nil, errors.New("checking a drain needs all the nodes and the pods of all namespaces, and those could not be read")
	}
	after, err := cordon(before, d.Nodes)
	if err != nil {
		return nil, err
	}
	cluster, err := placement.New(ctx, before)
	if err != nil {
		return nil, err
	}
	defer cluster.Close()

	r := &drainPrediction{
		Drain:           d,
		prediction:      &prediction{Plan: &Plan{before: before, after: after}, canDryRun: d.TryEvictions != nil, draining: d.Nodes},
		pods:            d.podsToEvict(),
		denials:         map[*corev1.Pod]message.Refusal{},
		unaskedWebhooks: map[*corev1.Pod][]string{},
		stays:           map[*corev1.Pod]string{},
	}
	r.askAdmission()
	r.scenario = rollout.Scenario{Before: before, After: after, Cluster: cluster, Predicting: true}
	for _, pod := range r.pods {
		if _, denied := r.denials[pod]; isActive(pod) && !denied {
			r.scenario.Evict = append(r.scenario.Evict, pod)
		}
	}
	world, outcome := r.simulate()
	if outcome == nil {
		return nil, errors.New("the nodes have too many pods to simulate; check fewer nodes at a time")
	}
	r.fates = outcome.Fates()

	q.Leaving = d.Nodes
	report, err := diagnose.Options{NoFixes: true}.Conclude(ctx, world, q, r.diagnoseDrain)
	if err != nil {
		return nil, err
	}
	knowsPDBs := r.knowsPDBs()
	if !knowsPDBs {
		r.skipUnreadPDBs()
	}
	r.skipUnread(d.Needs())
	report.Drain = r.summarize()
	r.finish(report)
	report.Drain.Uncertain = isUncertain(report, knowsPDBs)
	report.Checked = finding.Checked{Pods: len(report.Drain.Pods)}
	return report, nil
}

func cordon(s *snapshot.Snapshot, names []string) (*snapshot.Snapshot, error) {
	var cordoned []kube.Object
	for _, name := range names {
		node := s.Nodes.Get("", name)
		if node == nil {
			return nil, fmt.Errorf("there is no node %q", name)
		}
		node = node.DeepCopy()
		node.Spec.Unschedulable = true
		cordoned = append(cordoned, node)
	}
	return s.With(snapshot.Overlay{Put: cordoned}), nil
}

// isUncertain reports whether the real drain may end differently from the predicted one.
func isUncertain(report *finding.Report, knowsPDBs bool) bool {
	if report.Drain.Finishes {
		return report.Inconclusive || !knowsPDBs
	}
	certainlyBlocked := slices.ContainsFunc(report.Findings, func(f finding.Finding) bool { return f.Severity != finding.Warning })
	return !certainlyBlocked
}

// askAdmission finds the evictions that a webhook or a policy denies, or may deny.
func (r *drainPrediction) askAdmission() {
	answers := slices.Repeat([]EvictionDryRun{{Unanswered: needsLiveCluster}}, len(r.pods))
	if r.TryEvictions != nil {
		answers = r.TryEvictions(r.pods)
	}
	for i, pod := range r.pods {
		answer := answers[i]
		if answer.Denial != nil {
			r.denials[pod] = *answer.Denial
			continue
		}
		if webhooks := admit.EvictionGuards(r.before, pod.Namespace); answer.Unanswered != "" && len(webhooks) > 0 {
			r.unaskedWebhooks[pod] = webhooks
			r.Skip("eviction webhook "+phrase.List(webhooks, 3), phrase.Clip(answer.Unanswered, 200))
		}
	}
}

// skipUnreadPDBs records that the PodDisruptionBudgets of an evicted pod's namespace are unknown.
func (r *drainPrediction) skipUnreadPDBs() {
	all := snapshot.List(snapshot.PDBs, "")
	if _, failed := r.before.Attempt(all); failed {
		r.inconclusive = true
		return
	}
	// A dump has no trace of an empty list, so there may well be none.
	r.Skip(all.String(), finding.NotInInput)
}

// knowsPDBs reports whether the PodDisruptionBudgets of every evicted pod's namespace were read.
func (r *drainPrediction) knowsPDBs() bool {
	return !slices.ContainsFunc(r.scenario.Evict, func(pod *corev1.Pod) bool { return !r.before.PDBs.Known(pod.Namespace) })
}

// returns reports whether the pod's replacement is scheduled to one of the drained nodes.
func (r *drainPrediction) returns(fate rollout.Fate) bool { return slices.Contains(r.Nodes, fate.Node) }

func (r *drainPrediction) summarize() *finding.Drain {
	summary := &finding.Drain{Nodes: r.Nodes, Finishes: true, Pods: []finding.Move{}}
	fates := map[*corev1.Pod]rollout.Fate{}
	for _, fate := range r.fates {
		fates[fate.Pod] = fate
	}
	// kubectl evicts nothing from a node while one pod there needs a flag.
	flagForNode := map[string]string{}
	for _, pod := range r.pods {
		flagForNode[pod.Spec.NodeName] = cmp.Or(flagForNode[pod.Spec.NodeName], r.missingFlag(pod))
	}

	for _, pod := range r.pods {
		fate := fates[pod]
		move := finding.Move{Pod: pod.Namespace + "/" + pod.Name, From: pod.Spec.NodeName}
		move.Why = r.whyItStays(pod, fate, flagForNode[pod.Spec.NodeName])
		switch {
		case move.Why != "":
			move.Fate = finding.Stays
			summary.Finishes = false
		case !isActive(pod):
			// It is as good as gone, and nothing replaces it.
			continue
		case !fate.Replaced:
			move.Fate = finding.Lost
		case fate.Node == "":
			move.Fate = finding.Stranded
		case r.returns(fate):
			// kubectl waits only for the evicted pod, so the drain still finishes.
			move.Fate = finding.Stays
			move.Why = "it is evicted, but its replacement goes to " + fate.Node
		default:
			move.Fate = finding.Moves
			move.To = fate.Node
		}
		summary.Pods = append(summary.Pods, move)
	}
	return summary
}

// whyItStays says in a few words what keeps the pod on its node. It returns "" if nothing does.
func (r *drainPrediction) whyItStays(pod *corev1.Pod, fate rollout.Fate, flagForNode string) string {
	denial, denied := r.denials[pod]
	switch {
	case denied && denial.Sign == message.PolicyDenied:
		return "policy " + denial.Name
	case denied:
		return "webhook " + denial.Name
	case r.missingFlag(pod) != "":
		return "needs " + r.missingFlag(pod)
	case r.stays[pod] != "":
		return r.stays[pod]
	case !isActive(pod):
		return ""
	case flagForNode != "":
		return "the drain does not start without " + flagForNode
	case len(fate.Budgets) > 0:
		return "PodDisruptionBudget " + phrase.List(kube.Names(fate.Budgets), 3)
	}
	return ""
}

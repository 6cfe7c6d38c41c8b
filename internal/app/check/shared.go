package check

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/analysis/correlate"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/fix"
	"github.com/whystuck/whystuck/internal/fix/search"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// user is a workload that mounts a claim.
type user struct {
	ref finding.Ref
	pod *corev1.Pod
	// several is true if it has more than one pod at a time.
	several bool
	// node is the only one that it may run on, or empty.
	node string
}

func (u user) batch() bool { return u.ref.Kind == "Job" || u.ref.Kind == "CronJob" }

// follows is true if its pods must run on a node that has one of the other's.
func (u user) follows(other user) bool {
	return slices.ContainsFunc(fwk.GetPodAffinityTerms(u.pod.Spec.Affinity), func(term corev1.PodAffinityTerm) bool {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		return err == nil && term.TopologyKey == corev1.LabelHostname && selector.Matches(labels.Set(other.pod.Labels))
	})
}

// leaders returns the selectors of the pods beside which it must run.
func (u user) leaders() (selectors []string) {
	for _, term := range fwk.GetPodAffinityTerms(u.pod.Spec.Affinity) {
		if term.TopologyKey == corev1.LabelHostname {
			selectors = append(selectors, placement.SelectorText(term.LabelSelector))
		}
	}
	return selectors
}

// mounters indexes the workloads of the input and of the cluster by the PVCs that they name.
type mounters struct {
	byClaim map[finding.Ref][]finding.Ref
	// statefulSets are by the beginning of the names of the PVCs that they make: data-db for data-db-0.
	statefulSets map[finding.Ref][]finding.Ref
}

func claimRef(namespace, name string) finding.Ref {
	return finding.Ref{Kind: "PersistentVolumeClaim", Namespace: namespace, Name: name}
}

// indexMounters covers the namespaces in which the input has workloads.
func (c *check) indexMounters() mounters {
	refs, namespaces := slices.Clone(c.workloads), map[string]bool{}
	for _, own := range c.workloads {
		if namespaces[own.Namespace] {
			continue
		}
		namespaces[own.Namespace] = true
		for _, w := range c.before.Workloads(own.Namespace) {
			if !w.Idle && !c.unapplied[w.Ref] && c.before.Lineage(w.Object).Workload().Ref == w.Ref {
				refs = append(refs, w.Ref)
			}
		}
	}
	index := mounters{map[finding.Ref][]finding.Ref{}, map[finding.Ref][]finding.Ref{}}
	for _, ref := range refs {
		for _, use := range kube.PVCsOf(c.pod(ref)) {
			if claim := claimRef(ref.Namespace, use.PVC); !slices.Contains(index.byClaim[claim], ref) {
				index.byClaim[claim] = append(index.byClaim[claim], ref)
			}
		}
		if set, ok := c.after.Find(ref).(*appsv1.StatefulSet); ok {
			for _, template := range set.Spec.VolumeClaimTemplates {
				stem := claimRef(ref.Namespace, template.Name+"-"+set.Name)
				index.statefulSets[stem] = append(index.statefulSets[stem], ref)
			}
		}
	}
	return index
}

// of returns the workloads that may mount a PVC.
func (m mounters) of(claim *corev1.PersistentVolumeClaim) []finding.Ref {
	stem := claim.Name[:max(0, strings.LastIndexByte(claim.Name, '-'))]
	makers := m.statefulSets[claimRef(claim.Namespace, stem)]
	others := slices.DeleteFunc(slices.Clone(m.byClaim[snapshot.RefOf(claim)]), func(ref finding.Ref) bool { return slices.Contains(makers, ref) })
	return slices.Concat(makers, others)
}

func (c *check) usersOf(claim *corev1.PersistentVolumeClaim, refs []finding.Ref) (users []user) {
	for _, ref := range refs {
		u := user{ref: ref, pod: c.pod(ref)}
		if set, ok := c.after.Find(ref).(*appsv1.StatefulSet); ok && ref.Namespace == claim.Namespace {
			if name, own := kube.PodFor(set, claim.Name); own {
				u.pod.Labels, u.node = labels.Merge(u.pod.Labels, labels.Set{appsv1.StatefulSetPodNameLabel: name}), c.onlyNode(u.pod)
				users = append(users, u)
				continue
			}
		}
		if ref.Namespace != claim.Namespace || !slices.ContainsFunc(kube.PVCsOf(u.pod), func(use kube.PVCUse) bool { return use.PVC == claim.Name }) {
			continue
		}
		// A hook that runs before the rest is there has the claim to itself.
		if d := c.documents[ref]; d != nil && d.Hook() == "pre-install" {
			continue
		}
		w, _ := kube.WorkloadOf(c.after.Find(ref))
		if cron, ok := w.Object.(*batchv1.CronJob); ok {
			w, _ = kube.WorkloadOf(&batchv1.Job{Spec: cron.Spec.JobTemplate.Spec})
		}
		u.several, u.node = w.Desired > 1 || ref.Kind == "DaemonSet", c.onlyNode(u.pod)
		users = append(users, u)
	}
	return users
}

func (c *check) onlyNode(pod *corev1.Pod) string {
	if nodes := placement.Eligible(c.after, pod); c.scenario.Cluster != nil && len(nodes) <= 1 {
		return append(nodes, "none")[0]
	}
	alternatives := placement.NodeRequirements(pod)
	for _, d := range alternatives[0] {
		if len(alternatives) == 1 && (d.Field || d.Key == corev1.LabelHostname) && d.Operator == corev1.NodeSelectorOpIn && len(d.Values) == 1 {
			return d.Values[0]
		}
	}
	return pod.Spec.NodeName
}

// strays returns the users that nothing keeps on the anchor's node.
func strays(users []user, anchor user) []user {
	together := []user{anchor}
	bound := func(u user) bool {
		return slices.ContainsFunc(together, func(t user) bool {
			return u.ref == t.ref || u.follows(t) || (u.node != "" && u.node == t.node) || slices.ContainsFunc(u.leaders(), func(s string) bool { return slices.Contains(t.leaders(), s) })
		})
	}
	for range users {
		together = slices.DeleteFunc(slices.Clone(users), func(u user) bool { return !bound(u) })
	}
	return slices.DeleteFunc(slices.Clone(users), func(u user) bool {
		if u.ref == anchor.ref {
			return !u.several || u.node != "" || len(u.leaders()) > 0
		}
		return bound(u)
	})
}

// sharedClaims finds claims that attach to one node and whose pods nothing keeps together. A replay may be lucky, and miss that.
func (c *check) sharedClaims(p *rule.Pass, known []correlate.Diagnosis) (judged []correlate.Diagnosis) {
	mounters, blamed := c.indexMounters(), map[finding.Ref]bool{}
	for _, j := range known {
		blamed[j.Culprit] = true
	}
	for _, claim := range append(slices.Clip(c.after.PVCs.All()), c.firstClaims()...) {
		refs := mounters.of(claim)
		if len(refs) == 0 || blamed[snapshot.RefOf(claim)] {
			continue
		}
		sole := slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod)
		exclusive, certain := placement.Exclusive(c.after, c.withClass(claim))
		if !exclusive && !sole {
			continue
		}
		users := c.usersOf(claim, refs)
		// Jobs end, so among themselves they take turns.
		if !slices.ContainsFunc(users, func(u user) bool { return !u.batch() }) || (len(users) == 1 && !users[0].several) {
			continue
		}
		// The anchor is what is always there, and leaves the fewest to be moved.
		anchor := slices.MinFunc(users, func(a, b user) int {
			return 100*(count(a.batch())-count(b.batch())) + len(strays(users, a)) - len(strays(users, b))
		})
		apart := strays(users, anchor)
		if sole {
			apart = slices.DeleteFunc(slices.Clone(users), func(u user) bool { return u.ref == anchor.ref && !u.several })
		}
		apart = slices.DeleteFunc(apart, func(u user) bool { return !c.unapplied[u.ref] })
		for _, u := range apart {
			j := about(p, c.documents[u.ref], cause.VolumeMultiAttach)
			j.Confidence, j.Severity = finding.Likely, finding.Critical
			j.SetSharedCulprit(snapshot.RefOf(claim))
			j.Cite(claim, "claim %s is %s", claim.Name, claim.Spec.AccessModes[0])
			if sole {
				j.Cause, j.Confidence = cause.ClaimInUse, finding.Confirmed
				j.SetSummary("claim %q is ReadWriteOncePod, and is mounted by %s", claim.Name, names(users))
				j.AddFix(finding.Restarts, "give each pod its own claim, or use ReadWriteOnce and keep them on one node")
			} else {
				c.explainSharing(j, claim, users, apart, anchor, certain)
			}
			judged = append(judged, j)
		}
	}
	return judged
}

// firstClaims returns the claims that the input's StatefulSets are yet to make for their first pods, which are those that others mount.
func (c *check) firstClaims() (claims []*corev1.PersistentVolumeClaim) {
	for _, ref := range c.workloads {
		if set, ok := c.after.Find(ref).(*appsv1.StatefulSet); ok {
			claims = append(claims, kube.OwnPVCs(set, "0")...)
		}
	}
	return slices.DeleteFunc(claims, func(claim *corev1.PersistentVolumeClaim) bool {
		return c.after.PVCs.Get(claim.Namespace, claim.Name) != nil
	})
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (c *check) withClass(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	claim = claim.DeepCopy()
	if class := placement.DefaultClass(c.after); class != nil && claim.Spec.StorageClassName == nil {
		claim.Spec.StorageClassName = &class.Name
	}
	// The only static volume of its class is the one that it will get.
	for _, volume := range c.after.PVs.All() {
		if claim.Spec.VolumeName == "" && c.unapplied[snapshot.RefOf(volume)] && volume.Spec.StorageClassName == ptr.Deref(claim.Spec.StorageClassName, "") {
			claim.Spec.VolumeName = volume.Name
		}
	}
	return claim
}

func names(users []user) string {
	texts := make([]string, len(users))
	for i, u := range users {
		if texts[i] = u.ref.Kind + "/" + u.ref.Name; u.several {
			texts[i] = "the several pods of " + texts[i]
		}
	}
	return phrase.List(texts, 5)
}

func (c *check) explainSharing(j correlate.Diagnosis, claim *corev1.PersistentVolumeClaim, users, apart []user, anchor user, certain bool) {
	j.SetSummary("claim %q is ReadWriteOnce and shared by %s, and nothing keeps them on one node", claim.Name, names(users))
	j.AddDetail("such a volume attaches to one node at a time, so a pod that the scheduler puts on another stays in ContainerCreating")
	var changes []fix.Change
	for _, u := range apart {
		if a := u.pod.Spec.Affinity; a != nil && a.PodAffinity != nil && len(a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 {
			j.AddDetail("the pod affinity of %s is only preferred, which does not force it", u.ref)
		}
		if change, ok := search.Colocate(c.after, u.ref, anchor.ref, nil); ok && u.ref.Kind != "DaemonSet" {
			changes = append(changes, change)
		}
	}
	if !certain {
		j.AddDetail("that does not hold if its storage class is a network share or local storage")
	}
	if len(changes) == len(apart) {
		j.Fixes = search.Problem{Scenario: c.scenario, Unapplied: c.unapplied}.Offer(changes...)
	}
	j.AddFix(finding.Restarts, "make claim %q ReadWriteMany, in a class that supports that, or drop the mount where it is not needed", claim.Name)
}

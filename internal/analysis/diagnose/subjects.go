package diagnose

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/disruption"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// registration is one entry of the registry: how to find a sort of subject, and its rules.
type registration struct {
	// kinds are those of the subjects. If that is snapshot.Custom, crd says which.
	kinds []snapshot.Kind
	crd   string
	// reads is what the rules declare that they read.
	reads []snapshot.Kind
	// ask requests the subjects of one namespace. It is nil if they are found among what others have asked for.
	ask func(r *run, namespace string)
	// diagnose runs the rules on each subject that the question is about.
	diagnose func(r *run)
}

// subject is what one sort of rule is given, and where it stands among its owners.
type subject[T any] struct {
	value T
	ref   finding.Ref
	// owners is called only for a subject with a verdict, since it asks for the owners that are not yet known.
	owners func() snapshot.Lineage
}

func register[T any](rules []rule.Rule[T], find func(r *run, diagnose func(subject[T]))) registration {
	var entry registration
	for _, each := range rules {
		entry.reads = append(entry.reads, each.Reads...)
	}
	entry.diagnose = func(r *run) {
		find(r, func(s subject[T]) { runRules(r, rules, s) })
	}
	return entry
}

func subjectOf[T any](r *run, value T, object kube.Object) subject[T] {
	return subject[T]{value: value, ref: snapshot.RefOf(object), owners: func() snapshot.Lineage { return r.Lineage(object) }}
}

// kind registers rules for the objects of a built-in kind, or of an add-on's, that has a table in the snapshot.
func kind[T kube.Object](rules ...rule.Rule[T]) registration {
	listed := snapshot.KindOf[T]()
	if listed == snapshot.Custom {
		panic(fmt.Sprintf("rule %q is for a kind that has no table in the snapshot: register it with custom", rules[0].Name))
	}
	entry := objects(rules, func(r *run) []T { return snapshot.ObjectsOf[T](r.Snapshot, "") })
	entry.kinds = []snapshot.Kind{listed}
	entry.ask = func(r *run, namespace string) { r.askForKind(listed, namespace) }
	return entry
}

// custom registers rules for any other kind. The name of its CustomResourceDefinition is PLURAL.GROUP.
// A built-in kind without a table is written in the same way: "apiservices.apiregistration.k8s.io".
func custom(crd, kind string, rules ...rule.Rule[*kube.Custom]) registration {
	_, group, _ := strings.Cut(crd, ".")
	entry := objects(rules, func(r *run) []*kube.Custom { return r.CustomOfKind(schema.GroupKind{Group: group, Kind: kind}) })
	entry.kinds = []snapshot.Kind{snapshot.Custom}
	entry.crd = crd
	entry.ask = func(r *run, namespace string) {
		if r.mayCoverCustom() {
			r.Want(snapshot.ListCustom(crd, namespace).IfAvailable())
		}
	}
	return entry
}

// objects is what kind and custom have in common.
func objects[T kube.Object](rules []rule.Rule[T], all func(*run) []T) registration {
	isCustom := snapshot.KindOf[T]() == snapshot.Custom
	return register(rules, func(r *run, diagnose func(subject[T])) {
		for _, object := range all(r) {
			if !r.CoversLineage(r.Snapshot.Lineage(object)) || !r.hasState(object) {
				continue
			}
			// The rules can find a fault in a custom object's events, but without its status they cannot clear it.
			if !isCustom || r.Shows(object, snapshot.Status) {
				r.diagnosed[snapshot.RefOf(object)] = object
			}
			diagnose(subjectOf(r, object, object))
		}
	})
}

func pods(rules ...rule.Rule[*corev1.Pod]) registration {
	entry := register(rules, func(r *run, diagnose func(subject[*corev1.Pod])) {
		for _, pod := range r.Pods.In(r.Scope.Namespace) {
			if r.Covers(pod) && r.hasState(pod) {
				r.checked.Pods++
				diagnose(subjectOf(r, pod, pod))
			}
		}
	})
	entry.kinds = []snapshot.Kind{snapshot.Pods}
	entry.ask = func(r *run, namespace string) { r.Want(r.podsNeed(namespace).IfAvailable()) }
	return entry
}

func workloads(rules ...rule.Rule[kube.Workload]) registration {
	entry := register(rules, func(r *run, diagnose func(subject[kube.Workload])) {
		for _, w := range r.Workloads(r.Scope.Namespace) {
			if !r.Covers(w.Object) || !r.hasState(w.Object) {
				continue
			}
			// A Deployment and its ReplicaSets count as one.
			if r.WorkloadRef(w.Object) == w.Ref {
				r.checked.Workloads++
			}
			diagnose(subjectOf(r, w, w.Object))
		}
	})
	entry.kinds = snapshot.WorkloadKinds
	entry.ask = func(r *run, namespace string) {
		for _, kind := range snapshot.WorkloadKinds {
			r.Want(snapshot.List(kind, namespace).IfAvailable())
		}
	}
	return entry
}

// nodes is for the nodes that are named, or that a rule has read. They are not listed for their own sake, since few users may do that.
func nodes(rules ...rule.Rule[*corev1.Node]) registration {
	return register(rules, func(r *run, diagnose func(subject[*corev1.Node])) {
		for _, node := range r.Nodes.All() {
			if r.Covers(node) {
				diagnose(subjectOf(r, node, node))
			}
		}
	})
}

// deleted is for the objects of any kind but Pod that have been deleted and are still there.
func deleted(rules ...rule.Rule[kube.Object]) registration {
	return register(rules, func(r *run, diagnose func(subject[kube.Object])) {
		for _, object := range r.Deleted("") {
			if _, isPod := object.(*corev1.Pod); !isPod && r.Covers(object) {
				diagnose(subjectOf(r, object, object))
			}
		}
	})
}

// rejected is for the objects that the API server refused to create.
func rejected(rules ...rule.Rule[kube.Workload]) registration {
	return register(rules, func(r *run, diagnose func(subject[kube.Workload])) {
		for _, w := range r.Rejected {
			if r.Covers(w.Object) {
				r.checked.Workloads++
				diagnose(subjectOf(r, w, w.Object))
			}
		}
	})
}

// evictions is for the history of each workload's evictions, whose pods may no longer exist.
func evictions(rules ...rule.Rule[*disruption.Evictions]) registration {
	return register(rules, func(r *run, diagnose func(subject[*disruption.Evictions])) {
		all := disruption.EvictionsByWorkload(r.Pass)
		r.collectNeeds()
		for _, history := range all {
			if !r.CoversLineage(history.Lineage) {
				continue
			}
			r.sawEvictions = true
			owners := func() snapshot.Lineage { return history.Lineage }
			diagnose(subject[*disruption.Evictions]{value: history, ref: history.Lineage[0].Ref, owners: owners})
		}
	})
}

// hasState is false of a manifest, since the evidence does not say what became of it, and of what is to be skipped.
func (r *run) hasState(object kube.Object) bool {
	if r.Skip != nil && r.Skip(r.Snapshot, object) {
		return false
	}
	if pod, ok := object.(*corev1.Pod); ok && pod.Status.Phase != "" {
		return true
	}
	return r.Shows(object, snapshot.Status) || len(r.EventsOf(object)) > 0
}

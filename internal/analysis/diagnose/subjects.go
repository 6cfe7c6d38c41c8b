package diagnose

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/scope"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

func namedPod(t scope.Target) bool {
	r := snapshot.ResourceCalled(t.Type)
	return t.Name != "" && r != nil && r.Kind == snapshot.Pods
}

// needFor asks for a target itself.
func (r *run) needFor(t scope.Target) snapshot.Need {
	resource := snapshot.ResourceCalled(t.Type)
	switch {
	case resource == nil:
		return snapshot.Need{Kind: snapshot.Custom, Namespace: r.Scope.Namespace, Name: t.Name, APIVersion: t.APIVersion, Type: t.Type}
	case !resource.Namespaced:
		return snapshot.One(resource.Kind, "", t.Name)
	case r.Scope.Namespace == "":
		return snapshot.List(resource.Kind, "")
	}
	return snapshot.One(resource.Kind, r.Scope.Namespace, t.Name)
}

// podsNeed asks for the pods of a namespace that are in scope.
func (r *run) podsNeed(namespace string) snapshot.Need {
	need := snapshot.List(snapshot.Pods, namespace)
	if r.Scope.Selector != nil {
		need.Selector = r.Scope.Selector.String()
	}
	return need
}

func (r *run) onlyNamedPods() bool {
	return len(r.Scope.Targets) > 0 && !slices.ContainsFunc(r.Scope.Targets, func(t scope.Target) bool { return !namedPod(t) })
}

// askForSubjects asks for what the question is about in one of its namespaces.
func (r *run) askForSubjects(namespace string) {
	custom := false
	for _, t := range r.Scope.Targets {
		if custom = custom || snapshot.ResourceCalled(t.Type) == nil; t.Name != "" {
			r.Want(r.needFor(t).IfAvailable())
		}
	}
	if r.onlyNamedPods() {
		for _, t := range r.Scope.Targets {
			for _, kind := range snapshot.WorkloadKinds {
				if namespace != "" && r.Pods.Presence(namespace, t.Name) == snapshot.Missing {
					r.Want(snapshot.One(kind, namespace, t.Name).IfAvailable())
				}
			}
		}
		return
	}
	r.Want(r.podsNeed(namespace).IfAvailable())
	for _, kind := range snapshot.WorkloadKinds {
		r.Want(snapshot.List(kind, namespace).IfAvailable())
	}
	// What a queue holds back may have no pods, and be of any kind.
	if len(r.Scope.Targets) == 0 || custom {
		r.Want(snapshot.List(snapshot.KueueWorkloads, namespace).IfAvailable(), snapshot.List(snapshot.PodGroups, namespace).IfAvailable())
	}
	if len(r.Scope.Targets) == 0 || slices.ContainsFunc(r.Scope.Targets, func(t scope.Target) bool { return t.Name == "" || t.Is(finding.Ref{Kind: "Namespace", Name: t.Name}) }) {
		r.Want(snapshot.List(snapshot.PVCs, namespace).IfAvailable(), snapshot.One(snapshot.Namespaces, "", namespace).IfAvailable())
	}
	// Only the whole chain of owners tells whether a pod belongs to a custom resource.
	if custom {
		for _, pod := range r.Pods.In(namespace) {
			r.Lineage(pod)
		}
		for _, w := range r.Workloads(namespace) {
			r.Lineage(w.Object)
		}
	}
}

// NoSuchNamespace is the reason of an unchecked entry for a namespace that was asked about.
const NoSuchNamespace = "does not exist"

// absent lists the namespaces that are asked about and are not in the cluster. Their empty lists are no sign of health.
func (r *run) absent() (all []finding.Unchecked) {
	for _, namespace := range r.Scope.Namespaces() {
		if r.Live && !r.foreseen && namespace != "" && r.Namespaces.Presence("", namespace) == snapshot.Missing && len(r.Pods.In(namespace))+len(r.Workloads(namespace)) == 0 {
			all = append(all, finding.Unchecked{What: "namespace " + namespace, Why: NoSuchNamespace})
		}
	}
	return all
}

// answerable fails if the pods could not be read, or what was asked about is not there.
func (r *run) answerable() error {
	pods := r.podsNeed(r.Scope.Namespace)
	if failure, _ := r.Attempt(pods); failure != "" && !r.onlyNamedPods() && len(r.Scope.Several) == 0 {
		return fmt.Errorf("cannot list %s: %s", pods, failure)
	}
	where := "the input"
	if r.Live {
		where = "the cluster"
	}
	if r.Scope.Namespace != "" {
		if len(r.absent()) > 0 && !r.Watching {
			return fmt.Errorf("namespace %q does not exist", r.Scope.Namespace)
		}
		where = "namespace " + r.Scope.Namespace + " of " + where
	}
	var errs []error
	for _, t := range r.Scope.Targets {
		switch failure, _ := r.Attempt(r.needFor(t)); {
		case t.Name == "":
		// Healthy pods do not show that a workload has all that it should.
		case failure != "" && !r.Meets(r.needFor(t)) && len(r.judged) == 0:
			errs = append(errs, fmt.Errorf("cannot read %s: %s", t, failure))
		case !r.seen(t):
			errs = append(errs, fmt.Errorf("there is no %s in %s%s", t, where, r.perhaps(t)))
		}
	}
	if r.Live && r.Scope.Selector != nil && r.checked == (finding.Checked{}) {
		return r.nothingToJudge(where)
	}
	if len(errs) == 0 && !r.Live && r.checked == (finding.Checked{}) && len(r.judged)+r.stories+r.queued == 0 {
		if _, unsupported := r.unsupported(); unsupported {
			return nil
		}
		return r.nothingToJudge(where)
	}
	return errors.Join(errs...)
}

func (r *run) nothingToJudge(where string) error {
	switch {
	case r.Damaged:
		return fmt.Errorf("%s: %s", r.Unreadable[0].What, r.Unreadable[0].Why)
	case r.Scope.Selector != nil:
		return fmt.Errorf("nothing in %s has the labels %s", where, r.Scope.Selector)
	case len(r.Pods.In(r.Scope.Namespace))+len(r.Workloads(r.Scope.Namespace)) > 0:
		return fmt.Errorf("%s holds manifests, which do not show what became of them; give the output of `kubectl get` instead", where)
	}
	return fmt.Errorf("there are no pods or workloads in %s", where)
}

// perhaps points from a pod that does not exist to the workload of that name.
func (r *run) perhaps(t scope.Target) string {
	for _, w := range r.Workloads(r.Scope.Namespace) {
		if namedPod(t) && w.Ref.Name == t.Name {
			return fmt.Sprintf("; did you mean %s/%s?", strings.ToLower(w.Ref.Kind), w.Ref.Name)
		}
	}
	return ""
}

// seen is true if the target, or anything that belongs to it, is in the evidence.
func (r *run) seen(t scope.Target) bool {
	all := r.Scope.Targets
	r.Scope.Targets = []scope.Target{t}
	defer func() { r.Scope.Targets = all }()
	for object := range r.Objects() {
		if r.Named(object) || (snapshot.RefOf(object).Kind == "Pod" && r.Covers(object)) {
			return true
		}
	}
	return false
}

package diagnose

import (
	"slices"

	"github.com/whystuck/whystuck/internal/evidence/scope"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// askForSubjects asks for what the question is about in one of its namespaces.
func (r *run) askForSubjects(namespace string) {
	for _, t := range r.Scope.Targets {
		if t.Name != "" {
			r.Want(r.needFor(t).IfAvailable())
		}
	}
	if r.onlyNamedPods() {
		r.askForNamesakes(namespace)
		return
	}
	for _, entry := range registry {
		if entry.ask != nil {
			entry.ask(r, namespace)
		}
	}
	if r.asksBroadly() {
		r.Want(snapshot.One(snapshot.Namespaces, "", namespace).IfAvailable())
	}
	if r.hasTarget(snapshot.Custom) {
		r.askForOwners(namespace)
	}
}

// askForKind lists a built-in kind or an add-on's, if the question may be about its objects.
func (r *run) askForKind(kind snapshot.Kind, namespace string) {
	resource, wanted := kind.Resource(), r.asksBroadly()
	if resource == nil {
		resource, wanted = kind.AddOn(), r.mayCoverCustom()
	}
	switch {
	case !wanted:
	case resource.Namespaced:
		r.Want(snapshot.List(kind, namespace).IfAvailable())
	case namespace == "":
		r.Want(snapshot.List(kind, "").IfAvailable())
	}
}

// asksBroadly is true unless the question is only about single objects.
func (r *run) asksBroadly() bool {
	wholeType := func(t scope.Target) bool { return t.Name == "" }
	return len(r.Scope.Targets) == 0 || r.hasTarget(snapshot.Namespaces) || slices.ContainsFunc(r.Scope.Targets, wholeType)
}

// mayCoverCustom is true if a custom object may be part of what is asked about. One of any kind may belong to a custom target.
func (r *run) mayCoverCustom() bool {
	return len(r.Scope.Targets) == 0 || r.hasTarget(snapshot.Namespaces) || r.hasTarget(snapshot.Custom)
}

func (r *run) hasTarget(kind snapshot.Kind) bool {
	return slices.ContainsFunc(r.Scope.Targets, func(t scope.Target) bool { return t.Kind() == kind })
}

func isNamedPod(t scope.Target) bool { return t.Name != "" && t.Kind() == snapshot.Pods }

func (r *run) onlyNamedPods() bool {
	isOther := func(t scope.Target) bool { return !isNamedPod(t) }
	return len(r.Scope.Targets) > 0 && !slices.ContainsFunc(r.Scope.Targets, isOther)
}

// askForNamesakes asks for the workloads that are called like a named pod which does not exist, so that the error can point to one.
func (r *run) askForNamesakes(namespace string) {
	for _, t := range r.Scope.Targets {
		if namespace == "" || r.Pods.Presence(namespace, t.Name) != snapshot.Missing {
			continue
		}
		for _, kind := range snapshot.WorkloadKinds {
			r.Want(snapshot.One(kind, namespace, t.Name).IfAvailable())
		}
	}
}

// askForOwners asks for whole chains of owners, since only those tell whether a pod belongs to a custom resource.
func (r *run) askForOwners(namespace string) {
	for _, pod := range r.Pods.In(namespace) {
		r.Lineage(pod)
	}
	for _, w := range r.Workloads(namespace) {
		r.Lineage(w.Object)
	}
}

// needFor asks for a target itself.
func (r *run) needFor(t scope.Target) snapshot.Need {
	namespace := r.Scope.Namespace
	resource := t.Kind().Resource()
	switch {
	case resource == nil:
		return snapshot.Need{Kind: snapshot.Custom, Namespace: namespace, Name: t.Name, APIVersion: t.APIVersion, Type: t.Type}
	case !resource.Namespaced:
		return snapshot.One(resource.Kind, "", t.Name)
	case namespace == "":
		return snapshot.List(resource.Kind, "")
	}
	return snapshot.One(resource.Kind, namespace, t.Name)
}

// podsNeed asks for the pods of a namespace that are in scope.
func (r *run) podsNeed(namespace string) snapshot.Need {
	need := snapshot.List(snapshot.Pods, namespace)
	if r.Scope.Selector != nil {
		need.Selector = r.Scope.Selector.String()
	}
	return need
}

package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/scope"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// diagnosedKinds are the built-in kinds that can be asked about by name.
var diagnosedKinds = slices.Concat([]snapshot.Kind{snapshot.Pods, snapshot.Nodes, snapshot.Namespaces, snapshot.PVCs}, snapshot.WorkloadKinds)

// unsupported lists the objects whose kinds no rule diagnoses. It is true if one of them may be what is stuck.
func (r *run) unsupported() (all []finding.Unchecked, inDoubt bool) {
	if len(r.Scope.Targets) > 0 {
		all = r.uncheckedTargets()
		return all, len(all) > 0
	}
	// A live run reads such objects only as the owners of pods, and claims nothing about them.
	if r.Live || r.Scope.Selector != nil {
		return nil, false
	}
	// Whoever lists the nodes surveys a cluster, and every cluster has an unused Service or two.
	survey := r.Nodes.Known("")
	others := map[string]int{}
	for _, u := range r.unsupportedObjects() {
		what := phrase.Or(u.Ref.Kind, "object")
		switch state := u.Health.State; {
		case state == snapshot.Failing, state == snapshot.Doubtful && (u.SingledOut || !survey):
			all = append(all, finding.Unchecked{What: nameOf(u.Ref), Why: fmt.Sprintf("%s, and %s", u.Health.Sign, finding.KindNotChecked)})
		case u.SingledOut && state != snapshot.Fine:
			all = append(all, finding.Unchecked{What: nameOf(u.Ref), Why: finding.KindNotChecked})
		default:
			others[what]++
		}
	}
	inDoubt = len(all) > 0
	for kind, n := range others {
		all = append(all, finding.Unchecked{What: fmt.Sprintf("%s (%d)", kind, n), Why: finding.KindNotChecked})
	}
	return all, inDoubt
}

func nameOf(ref finding.Ref) string {
	ref.Kind = cmp.Or(ref.Kind, "object")
	return ref.String()
}

// uncheckedTargets lists what was asked about and is of a kind that no rule diagnoses.
func (r *run) uncheckedTargets() (all []finding.Unchecked) {
	for _, t := range r.Scope.Targets {
		if resource := snapshot.ResourceCalled(t.Type); resource != nil && slices.Contains(diagnosedKinds, resource.Kind) {
			continue
		}
		if r.judgedItself(t) {
			continue
		}
		switch health, seen := r.healthOf(t); {
		case health.Sign != "":
			all = append(all, finding.Unchecked{What: t.String(), Why: fmt.Sprintf("%s, and %s", health.Sign, finding.KindNotChecked)})
		// A custom workload is checked through its pods, as long as its own status reports no trouble.
		case seen && r.ownsPods(t):
		default:
			all = append(all, finding.Unchecked{What: t.String(), Why: finding.KindNotChecked})
		}
	}
	return all
}

// judgedItself is true of a target that is an entry in a queue, or that has a verdict of its own, as one that is being deleted has.
func (r *run) judgedItself(t scope.Target) bool {
	if addOn := snapshot.AddOnCalled(t.Type); addOn != nil && r.queued > 0 {
		return addOn.Kind == snapshot.KueueWorkloads || addOn.Kind == snapshot.PodGroups
	}
	for _, j := range r.judged {
		if t.Is(j.Lineage[0].Ref) {
			return true
		}
	}
	return false
}

// healthOf returns the worst that the target's status says, and whether that status was read.
func (r *run) healthOf(t scope.Target) (worst snapshot.Health, seen bool) {
	for _, u := range r.unsupportedObjects() {
		if !t.Is(u.Ref) {
			continue
		}
		seen = true
		if u.Health.State > worst.State {
			worst = u.Health
		}
	}
	return worst, seen
}

func (r *run) ownsPods(t scope.Target) bool {
	return slices.ContainsFunc(r.Pods.In(r.Scope.Namespace), func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(r.Snapshot.Lineage(pod), func(owner snapshot.Owner) bool { return t.Is(owner.Ref) })
	})
}

// unsupportedObjects returns each such object in scope once, with its last state and what the other evidence says of it.
func (r *run) unsupportedObjects() (all []snapshot.Unsupported) {
	position := map[finding.Ref]int{}
	add := func(u snapshot.Unsupported) {
		if u.Ref.Namespace == finding.UnknownNamespace {
			u.Ref.Namespace = ""
		}
		if u.Ref.Namespace != "" && !r.Scope.Includes(u.Ref.Namespace) {
			return
		}
		i, seen := position[u.Ref]
		if !seen {
			position[u.Ref], all = len(all), append(all, u)
			return
		}
		all[i].SingledOut = all[i].SingledOut || u.SingledOut
		if u.Health.State != snapshot.Unreported {
			all[i].Health = u.Health
		}
	}
	for _, u := range r.Unsupported {
		if !r.isCheckedOrIgnored(u.Ref) {
			add(u)
		}
	}
	if r.Live {
		return all
	}
	for _, u := range slices.Concat(r.unservedServices(), r.warnedAbout()) {
		add(u)
	}
	return all
}

func (r *run) isCheckedOrIgnored(ref finding.Ref) bool {
	// A description that was cut too short to show its kind may be that of a pod in a table.
	if ref.Kind == "" {
		return slices.ContainsFunc(r.Pods.All(), func(pod *corev1.Pod) bool { return pod.Name == ref.Name })
	}
	object := r.Find(ref)
	return object != nil && rule.Ignored(r.Snapshot.Lineage(object))
}

// unservedServices returns the Services that seem to lead nowhere.
func (r *run) unservedServices() (all []snapshot.Unsupported) {
	doubt := func(ref finding.Ref, sign string) {
		if !r.isCheckedOrIgnored(ref) {
			all = append(all, snapshot.Unsupported{Ref: ref, Health: snapshot.Health{State: snapshot.Doubtful, Sign: sign}})
		}
	}
	served := map[finding.Ref]bool{}
	for _, slice := range r.EndpointSlices.All() {
		service := finding.Ref{Kind: "Service", Namespace: slice.Namespace, Name: cmp.Or(slice.Labels[discoveryv1.LabelServiceName], slice.Name)}
		served[service] = served[service] || slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) })
	}
	for service, isServed := range served {
		if !isServed {
			doubt(service, "it has no ready endpoints")
		}
	}
	for _, service := range r.Services.All() {
		ref := snapshot.RefOf(service)
		_, hasEndpoints := served[ref]
		switch {
		case service.Spec.Type == corev1.ServiceTypeLoadBalancer && len(service.Status.LoadBalancer.Ingress) == 0 && r.Shows(service, snapshot.Spec|snapshot.Status):
			doubt(ref, snapshot.NoAddress)
		// In a survey nothing follows from this, and matching every Service with every pod takes long.
		case !hasEndpoints && !r.Nodes.Known("") && r.selectsNoPod(service):
			doubt(ref, "it selects none of the pods in the input")
		}
	}
	return all
}

func (r *run) selectsNoPod(service *corev1.Service) bool {
	selector := labels.SelectorFromSet(service.Spec.Selector)
	return !selector.Empty() && !slices.ContainsFunc(r.Pods.In(service.Namespace), func(pod *corev1.Pod) bool {
		return !r.Shows(pod, snapshot.Labels) || selector.Matches(labels.Set(pod.Labels))
	})
}

// warnedAbout returns the objects whose last event is a current warning, unless their status says that they are well.
func (r *run) warnedAbout() (all []snapshot.Unsupported) {
	last := map[finding.Ref]snapshot.Event{}
	unsupportedKind := map[string]bool{"": false}
	for _, e := range r.AllEvents(r.Scope.Namespace) {
		about := e.Object.InvolvedObject
		if _, known := unsupportedKind[about.Kind]; !known {
			unsupportedKind[about.Kind] = snapshot.IsUnsupportedKind(about.Kind)
		}
		if unsupportedKind[about.Kind] {
			last[finding.Ref{Kind: about.Kind, Namespace: about.Namespace, Name: about.Name}] = e
		}
	}
	for _, u := range r.Unsupported {
		if u.Health.State == snapshot.Fine {
			delete(last, u.Ref)
		}
	}
	for ref, e := range last {
		// A policy engine reports on the policy what it found in other objects.
		if e.Warning && r.Current(e) && e.Reason != "PolicyViolation" && !r.isCheckedOrIgnored(ref) {
			all = append(all, snapshot.Unsupported{Ref: ref, Health: snapshot.Health{State: snapshot.Doubtful, Sign: "its last event is the warning " + e.Reason}})
		}
	}
	return all
}

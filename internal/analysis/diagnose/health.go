package diagnose

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
)

// undiagnosed returns the objects in scope that could be stuck and that have no verdict, each once and with how it looks.
func (r *run) undiagnosed() (all []snapshot.Unsupported) {
	settled := maps.Clone(r.cleared)
	for _, d := range r.verdicts {
		settled[d.Subject().Ref] = true
	}
	position := map[finding.Ref]int{}
	for _, u := range r.healthReports() {
		if settled[u.Ref] || r.isCheckedOrIgnored(u.Ref) {
			continue
		}
		if u.Ref.Namespace == finding.UnknownNamespace && r.diagnosed[u.Ref] == nil {
			u.Ref.Namespace = ""
		}
		if u.Ref.Namespace != "" && !r.Scope.Includes(u.Ref.Namespace) {
			continue
		}
		i, seen := position[u.Ref]
		if !seen {
			position[u.Ref] = len(all)
			all = append(all, u)
			continue
		}
		all[i].SingledOut = all[i].SingledOut || u.SingledOut
		// A mere doubt, such as a warning event, takes nothing from a failure that the status reports.
		addsNothing := u.Health.State == snapshot.Doubtful && all[i].Health.State == snapshot.Failing
		if u.Health.State != snapshot.Unreported && !addsNothing {
			all[i].Health = u.Health
		}
	}
	return all
}

// healthReports returns all that the evidence says about such objects. Of several reports about one, the last counts.
func (r *run) healthReports() []snapshot.Unsupported {
	reports := slices.Concat(r.failingObjects(), r.Unsupported)
	// The endpoints and events that were fetched for the pods are too few to say anything about other objects.
	if r.Attempted(snapshot.Pods) {
		return reports
	}
	return slices.Concat(reports, r.unservedServices(), r.warnedAbout(), r.unreadyNodes(), r.pendingPVCs())
}

func (r *run) isCheckedOrIgnored(ref finding.Ref) bool {
	// A description that was cut too short to show its kind may be that of a pod in a table.
	if ref.Kind == "" {
		return slices.ContainsFunc(r.Pods.All(), func(pod *corev1.Pod) bool { return pod.Name == ref.Name })
	}
	object := r.Find(ref)
	return object != nil && rule.Ignored(r.Snapshot.Lineage(object))
}

// failingObjects returns those whose own status reports trouble, among the kinds that rules read or diagnose.
func (r *run) failingObjects() (all []snapshot.Unsupported) {
	for object := range r.Objects() {
		// A custom object without rules is among the snapshot's Unsupported already.
		if _, isCustom := object.(*kube.Custom); isCustom && r.diagnosed[snapshot.RefOf(object)] == nil {
			continue
		}
		health := snapshot.HealthOfObject(object)
		if health.Sign == "" || !r.Shows(object, snapshot.Status) || r.isNewMachine(object) {
			continue
		}
		ref := snapshot.RefOf(object)
		if ref.Namespace != "" || r.Scope.Namespace == "" || r.Named(object) {
			all = append(all, snapshot.Unsupported{Ref: ref, Health: health})
		}
	}
	return all
}

// isNewMachine is true of a NodeClaim or a Machine that still has time to become a node, or that is on its way out.
func (r *run) isNewMachine(object kube.Object) bool {
	if _, progresses := object.(addon.Progressing); !progresses {
		return false
	}
	created := object.GetCreationTimestamp().Time
	// Where the newest timestamp stands in for the present, the newest object only seems new.
	return object.GetDeletionTimestamp() != nil || (r.Within(r.Thresholds.NodeComing, created) && (r.nowGiven || !r.TakenBy().IsZero()))
}

func doubtful(ref finding.Ref, sign string) snapshot.Unsupported {
	return snapshot.Unsupported{Ref: ref, Health: snapshot.Health{State: snapshot.Doubtful, Sign: sign}}
}

func failing(ref finding.Ref, sign string) snapshot.Unsupported {
	return snapshot.Unsupported{Ref: ref, Health: snapshot.Health{State: snapshot.Failing, Sign: sign}}
}

// warnedAbout returns the objects whose last event is a current warning, unless their status says that they are well.
func (r *run) warnedAbout() (all []snapshot.Unsupported) {
	last := r.lastEventsOfUnsupported()
	for _, u := range r.Unsupported {
		if u.Health.State == snapshot.Fine {
			delete(last, u.Ref)
		}
	}
	for ref, e := range last {
		// A policy engine reports on the policy what it found in other objects.
		if !e.Warning || !r.Current(e) || e.Reason == "PolicyViolation" {
			continue
		}
		sign := "its last event is the warning " + e.Reason
		switch reasons, hasRules := failuresWithoutRules[ref.Kind]; {
		case !hasRules:
			all = append(all, doubtful(ref, sign))
		case slices.Contains(reasons, e.Reason):
			all = append(all, failing(ref, sign))
		}
	}
	return all
}

// failuresWithoutRules are the reasons of warnings that no rule explains, although there are rules for the object's kind.
var failuresWithoutRules = map[string][]string{
	"CronJob":               {"FailedNeedsStart", "InvalidSchedule"},
	"PersistentVolumeClaim": {"VolumeResizeFailed", "VolumeModifyFailed"},
}

// lastEventsOfUnsupported returns the last event of each object whose warnings no rule may read.
func (r *run) lastEventsOfUnsupported() map[finding.Ref]snapshot.Event {
	last := map[finding.Ref]snapshot.Event{}
	// The answer is kept for each kind, since a cluster has many events.
	isUnsupported := map[string]bool{"": false}
	for _, e := range r.AllEvents(r.Scope.Namespace) {
		about := e.About()
		if _, known := isUnsupported[about.Kind]; !known {
			isUnsupported[about.Kind] = snapshot.IsUnsupportedKind(about.Kind) || failuresWithoutRules[about.Kind] != nil
		}
		if isUnsupported[about.Kind] {
			last[about] = e
		}
	}
	return last
}

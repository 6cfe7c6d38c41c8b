package diagnose

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/scope"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// checkAnswerable fails if the pods could not be read, or what was asked about is not there.
func (r *run) checkAnswerable() error {
	pods := r.podsNeed(r.Scope.Namespace)
	if failure, _ := r.Attempt(pods); failure != "" && !r.onlyNamedPods() && len(r.Scope.Several) == 0 {
		return fmt.Errorf("cannot list %s: %s", pods, failure)
	}
	if r.Scope.Namespace != "" && !r.Watching && len(r.missingNamespaces()) > 0 {
		return fmt.Errorf("namespace %q does not exist", r.Scope.Namespace)
	}
	// An empty namespace is healthy, but a selector that matches nothing is probably a mistake.
	if r.Attempted(snapshot.Pods) && r.Scope.Selector != nil && r.diagnosedNothing() {
		return r.nothingToDiagnose()
	}
	if err := r.checkTargets(); err != nil {
		return err
	}
	if r.Attempted(snapshot.Pods) || !r.diagnosedNothing() || len(r.verdicts) > 0 || r.sawEvictions {
		return nil
	}
	// The report then says what is there and was not checked.
	if _, inDoubt := r.unsupported(); inDoubt {
		return nil
	}
	return r.nothingToDiagnose()
}

func (r *run) diagnosedNothing() bool {
	for ref, object := range r.diagnosed {
		// A PVC is diagnosed through its pods, unless it is what was asked about.
		if _, isPVC := object.(*corev1.PersistentVolumeClaim); !isPVC || r.Scope.IsTarget(ref) {
			return false
		}
	}
	return r.checked == finding.Checked{}
}

func (r *run) checkTargets() error {
	var errs []error
	for _, t := range r.Scope.Targets {
		need := r.needFor(t)
		failure, _ := r.Attempt(need)
		switch {
		case t.Name == "":
		// Healthy pods do not show that a workload has all the pods that it should.
		case failure != "" && !r.Meets(need) && len(r.verdicts) == 0:
			errs = append(errs, fmt.Errorf("cannot read %s: %s", t, failure))
		case !r.hasTraceOf(t):
			errs = append(errs, fmt.Errorf("there is no %s in %s%s", t, r.where(), r.suggestWorkload(t)))
		}
	}
	return errors.Join(errs...)
}

// where names what was searched.
func (r *run) where() string {
	where := "the input"
	if r.Attempted(snapshot.Pods) {
		where = "the cluster"
	}
	if r.Scope.Namespace == "" {
		return where
	}
	return "namespace " + r.Scope.Namespace + " of " + where
}

func (r *run) nothingToDiagnose() error {
	switch {
	case r.Damaged:
		return fmt.Errorf("%s: %s", r.Unreadable[0].What, r.Unreadable[0].Why)
	case r.Scope.Selector != nil:
		return fmt.Errorf("nothing in %s has the labels %s", r.where(), r.Scope.Selector)
	case r.hasManifests():
		return fmt.Errorf("%s holds manifests, which do not show what became of them; give the output of `kubectl get` instead", r.where())
	case len(r.Scope.Targets) > 0:
		return fmt.Errorf("%s does not show the state of %s, or of any pod that belongs to it", r.where(), r.Scope.Targets[0])
	}
	return fmt.Errorf("there are no pods or workloads in %s", r.where())
}

// hasManifests is true if the question covers a pod or a workload of which only the spec is known.
func (r *run) hasManifests() bool {
	isManifest := func(object kube.Object) bool { return r.Covers(object) && !r.hasState(object) }
	return slices.ContainsFunc(r.Pods.In(r.Scope.Namespace), func(pod *corev1.Pod) bool { return isManifest(pod) }) ||
		slices.ContainsFunc(r.Workloads(r.Scope.Namespace), func(w kube.Workload) bool { return isManifest(w.Object) })
}

// suggestWorkload points from a pod that does not exist to the workload of that name.
func (r *run) suggestWorkload(t scope.Target) string {
	for _, w := range r.Workloads(r.Scope.Namespace) {
		if isNamedPod(t) && w.Ref.Name == t.Name {
			return fmt.Sprintf("; did you mean %s/%s?", strings.ToLower(w.Ref.Kind), w.Ref.Name)
		}
	}
	return ""
}

// hasTraceOf is true if the target, or a pod that belongs to it, is in the evidence.
func (r *run) hasTraceOf(t scope.Target) bool {
	narrowed := *r.Pass
	narrowed.Scope.Targets = []scope.Target{t}
	for object := range r.Objects() {
		_, isPod := object.(*corev1.Pod)
		if narrowed.Named(object) || (isPod && narrowed.Covers(object)) {
			return true
		}
	}
	return false
}

package check

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/whystuck/whystuck/internal/analysis/predict"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/source/live"
)

// Admission is a cluster's real admission, asked by dry runs.
type Admission interface {
	TryPod(context.Context, *corev1.Pod) (*corev1.Pod, error)
	TryApply(context.Context, live.Manifest) (live.Applied, error)
}

// dryRunner makes the dry runs of one check, and sorts their answers.
type dryRunner struct {
	Request
	*predict.DryRuns
	plan *predict.Plan
	// crds are the input's CustomResourceDefinitions, by the kind that they define.
	crds map[schema.GroupKind]*object
}

func makeDryRuns(ctx context.Context, request Request, plan *predict.Plan, manifests []*predict.Manifest) *predict.DryRuns {
	r := &dryRunner{Request: request, plan: plan, crds: map[schema.GroupKind]*object{}}
	r.DryRuns = &predict.DryRuns{
		Objects:      map[*predict.Manifest]*predict.DryRun{},
		AdmittedPods: map[finding.Ref]*corev1.Pod{},
		RefusedPods:  map[finding.Ref]string{},
	}
	var valid []*object
	for i, m := range manifests {
		o := &object{Manifest: m, document: request.Documents[i]}
		if m.Kind == "CustomResourceDefinition" {
			r.crds[schema.GroupKind{Group: m.Text("spec", "group"), Kind: m.Text("spec", "names", "kind")}] = o
		}
		if !m.Invalid {
			valid = append(valid, o)
			r.Objects[m] = &o.answer
		}
	}
	r.tryObjects(ctx, valid)
	r.tryPods(ctx)
	return r.DryRuns
}

const noNamespaceYet = "its namespace does not exist yet"

func byWebhookOrPolicy(refusal message.Refusal) bool {
	return refusal.Cause == cause.AdmissionDenied || refusal.Cause == cause.AdmissionWebhookUnavailable
}

// isSimulated is true for the refusals of a pod that the simulation of admission predicts too.
func isSimulated(refusal message.Refusal) bool {
	switch refusal.Cause {
	case cause.QuotaExceeded, cause.LimitRangeViolation, cause.PodSecurityViolation, cause.ServiceAccountMissing, cause.ClassMissing:
		return true
	}
	return refusal.Sign == message.RequestOverLimit || refusal.Sign == message.ClassConflict
}

// parallelDryRuns is how many run at once. Once that many have timed out, no more are made.
const parallelDryRuns = 8

// inParallel calls try for each index below n, and returns its errors.
func inParallel(n int, try func(i int) error) []error {
	errs := make([]error, n)
	slots := make(chan struct{}, parallelDryRuns)
	var group sync.WaitGroup
	var timeouts atomic.Int32
	for i := range n {
		slots <- struct{}{}
		group.Go(func() {
			defer func() { <-slots }()
			if timeouts.Load() >= parallelDryRuns {
				errs[i] = errors.New("the server has stopped answering")
				return
			}
			errs[i] = try(i)
			if errors.Is(errs[i], live.ErrTimedOut) {
				timeouts.Add(1)
			}
		})
	}
	group.Wait()
	return errs
}

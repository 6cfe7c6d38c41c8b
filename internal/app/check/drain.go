package check

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/predict"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/source/live"
)

// Drain is a run of kubectl drain --ignore-daemonsets to check, with the flags of the same names.
type Drain struct {
	Nodes                     []string
	Force, DeleteEmptyDirData bool
	Cluster                   *snapshot.Snapshot
	// Evict, if set, makes a dry run of a pod's eviction.
	Evict    func(context.Context, *corev1.Pod) error
	Question rule.Question
}

func (d Drain) of(cluster *snapshot.Snapshot) predict.Drain {
	return predict.Drain{Nodes: d.Nodes, Force: d.Force, DeleteEmptyDirData: d.DeleteEmptyDirData, Cluster: cluster}
}

// Lacking returns the evidence that checking the drain needs next.
func (d Drain) Lacking(s *snapshot.Snapshot) []snapshot.Need { return pending(s, d.of(s).Needs()) }

// Run checks the drain.
func (d Drain) Run(ctx context.Context) (*finding.Report, error) {
	drain := d.of(d.Question.Infer(ctx, d.Cluster))
	if d.Evict != nil {
		drain.TryEvictions = func(pods []*corev1.Pod) []predict.EvictionDryRun { return d.tryEvictions(ctx, pods) }
	}
	return drain.Run(ctx, d.Question)
}

func (d Drain) tryEvictions(ctx context.Context, pods []*corev1.Pod) []predict.EvictionDryRun {
	answers := make([]predict.EvictionDryRun, len(pods))
	for i, err := range inParallel(len(pods), func(i int) error { return d.Evict(ctx, pods[i]) }) {
		answers[i] = readEvictionAnswer(err)
	}
	return answers
}

func readEvictionAnswer(err error) predict.EvictionDryRun {
	if err == nil {
		return predict.EvictionDryRun{}
	}
	refusal, refused := errors.AsType[*live.Refusal](err)
	if !refused {
		return predict.EvictionDryRun{Unanswered: err.Error()}
	}
	parsed := message.Admission(refusal.Message)
	switch {
	case byWebhookOrPolicy(parsed):
		return predict.EvictionDryRun{Denial: &parsed}
	case parsed.Cause == cause.RBACForbidden, message.NoDryRun(refusal.Message):
		return predict.EvictionDryRun{Unanswered: err.Error()}
	}
	// Admission has allowed it. What PodDisruptionBudgets would say over the whole drain is left to the simulation.
	return predict.EvictionDryRun{}
}

package wait

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// configGrace is how long a missing Secret or ConfigMap is given to appear when nothing shows what will create it.
const configGrace = time.Minute

// configMayAppear reports whether the finding is about a Secret or a ConfigMap that a controller or a Job may be about to create.
func (w *waiter) configMayAppear(ctx context.Context, s *snapshot.Snapshot, f finding.Finding, age time.Duration) bool {
	missing := missingConfig(s, f)
	if len(missing) == 0 {
		return false
	}
	looksMistyped := slices.ContainsFunc(f.Fixes, func(fix finding.Fix) bool { return slices.Contains(fix.Actions, finding.CorrectName) })
	for _, ref := range missing {
		if producer, found := w.producerOf(ctx, s, ref); found {
			w.report(ref, fmt.Sprintf("waiting for %s to create %s", producer, ref))
			return true
		}
	}
	return age < configGrace && !looksMistyped
}

// missingConfig returns the Secrets and ConfigMaps that the finding's pods are stuck on, because they or one of their keys are missing.
func missingConfig(s *snapshot.Snapshot, f finding.Finding) (missing []finding.Ref) {
	if f.Cause == cause.ConfigMissing {
		return []finding.Ref{f.Culprit}
	}
	if f.Cause != cause.ImagePullDenied || len(f.Pods) == 0 {
		return nil
	}
	namespace, name, _ := strings.Cut(f.Pods[0], "/")
	pod := s.Pods.Get(namespace, name)
	if pod == nil {
		return nil
	}
	for _, secret := range pod.Spec.ImagePullSecrets {
		if s.Secrets.Presence(namespace, secret.Name) == snapshot.Missing {
			missing = append(missing, finding.Ref{Kind: "Secret", Namespace: namespace, Name: secret.Name})
		}
	}
	return missing
}

// producerOf returns a running Job whose command names the object, or an operator's resource that does.
func (w *waiter) producerOf(ctx context.Context, s *snapshot.Snapshot, ref finding.Ref) (finding.Ref, bool) {
	if ref.Name == "" {
		return finding.Ref{}, false
	}
	isRunning := func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }
	for _, job := range s.Jobs.In(ref.Namespace) {
		if slices.ContainsFunc(s.PodsOf(snapshot.RefOf(job)), isRunning) && commandsMention(job.Spec.Template.Spec.Containers, ref.Name) {
			return snapshot.RefOf(job), true
		}
	}
	if ref.Kind != "Secret" {
		return finding.Ref{}, false
	}
	return w.Cluster.ProducerOf(ctx, ref.Namespace, ref.Name)
}

func commandsMention(containers []corev1.Container, name string) bool {
	return slices.ContainsFunc(containers, func(c corev1.Container) bool {
		return strings.Contains(strings.Join(slices.Concat(c.Command, c.Args), " "), name)
	})
}

package wait

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/fix/search"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/simulate/rollout"
)

const (
	// applyTime lets the rest of one kubectl apply arrive.
	applyTime = 3 * time.Second
	// autoscalerTime is a little more than an autoscaler takes to react.
	autoscalerTime = 15 * time.Second
	// retryTime is about three restarts, or a provisioner's first retries.
	retryTime = 45 * time.Second
)

// minAge is how long each cause must have lasted before waiting stops. For a cause that is not listed, waiting goes on.
var minAge = map[cause.Code]time.Duration{
	cause.InvalidManifest:      0,
	cause.JobFailed:            0,
	cause.SchedulerAbsent:      0,
	cause.NamespaceTerminating: 0,
	cause.PlatformMismatch:     0,

	cause.LimitRangeViolation:   applyTime,
	cause.PodSecurityViolation:  applyTime,
	cause.AdmissionDenied:       applyTime,
	cause.RBACForbidden:         applyTime,
	cause.ServiceAccountMissing: applyTime,
	cause.ClassMissing:          applyTime,
	cause.QuotaExceeded:         applyTime,
	cause.ClaimMissing:          applyTime,
	cause.ClaimInUse:            applyTime,
	cause.StorageClassMissing:   applyTime,
	cause.VolumeMultiAttach:     applyTime,
	cause.KubeletRejected:       applyTime,
	cause.ImageNotFound:         applyTime,
	cause.ImagePullDenied:       applyTime,
	cause.ContainerConfigError:  applyTime,
	cause.ContainerStartFailed:  applyTime,

	cause.InsufficientResources:     autoscalerTime,
	cause.TooManyPods:               autoscalerTime,
	cause.NodeSelectorMismatch:      autoscalerTime,
	cause.UntoleratedTaint:          autoscalerTime,
	cause.NoNodes:                   autoscalerTime,
	cause.PodAffinityUnsatisfied:    autoscalerTime,
	cause.PodAntiAffinityConflict:   autoscalerTime,
	cause.TopologySpreadUnsatisfied: autoscalerTime,
	cause.HostPortConflict:          autoscalerTime,
	cause.VolumeNodeConflict:        autoscalerTime,
	cause.VolumeLimitExceeded:       autoscalerTime,
	cause.NoMatchingVolume:          autoscalerTime,
	cause.ConfigMissing:             autoscalerTime,
	cause.OOMKilled:                 autoscalerTime,

	cause.CrashLoop:                   retryTime,
	cause.ProbeKilled:                 retryTime,
	cause.NodeCordoned:                retryTime,
	cause.AdmissionWebhookUnavailable: retryTime,
	cause.DeviceUnavailable:           retryTime,
	cause.ProvisioningFailed:          2 * retryTime,
	cause.CSIDriverMissing:            2 * retryTime,
}

// isLasting reports whether waiting will not resolve a finding of that age. workloads are those whose rollouts are unfinished.
func isLasting(ctx context.Context, s *snapshot.Snapshot, f finding.Finding, age time.Duration, workloads []finding.Ref) bool {
	required, listed := minAge[f.Cause]
	uncertain := f.Severity == finding.Warning || f.Confidence == finding.Possible
	if !listed || age < required || uncertain {
		return false
	}
	fitsNoNode := f.Stage == cause.Scheduling && required == autoscalerTime
	aboutPlacement := fitsNoNode || f.Cause == cause.ClaimInUse || f.Cause == cause.VolumeMultiAttach
	if !aboutPlacement && f.Cause != cause.QuotaExceeded {
		return true
	}

	// Node resources, ports, volumes and quota are freed as old pods stop and Jobs finish, so simulate that.
	scenario := rollout.Scenario{Before: s, After: s, Workloads: workloads, Predicting: true, Patient: true, Quick: true}
	if search.Placeable(s) {
		if cluster, err := placement.New(ctx, s); err == nil {
			defer cluster.Close()
			scenario.Cluster = cluster
		}
	}
	isStopping := func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }
	podsAreStopping := slices.ContainsFunc(s.Pods.In(workloads[0].Namespace), isStopping)
	outcome, err := rollout.Simulate(scenario)
	switch {
	case err != nil, aboutPlacement && scenario.Cluster == nil:
		return !podsAreStopping
	case outcome.Always:
		return aboutPlacement || !podsAreStopping
	case podsAreStopping, outcome.Waits:
		return false
	}
	// If the simulation finishes and the cluster still does not move, the simulation has missed something.
	return age > 4*retryTime
}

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
	// moment lets the rest of one kubectl apply arrive.
	moment = 3 * time.Second
	// scan is a little more than an autoscaler takes to react.
	scan = 15 * time.Second
	// tries is about three restarts, or a provisioner's first retries.
	tries = 45 * time.Second
)

// patience is how long each cause that will not pass by itself must have lasted. For any other cause, waiting goes on.
var patience = map[cause.Code]time.Duration{
	cause.InvalidManifest: 0, cause.JobFailed: 0, cause.SchedulerAbsent: 0, cause.NamespaceTerminating: 0, cause.PlatformMismatch: 0,

	cause.LimitRangeViolation: moment, cause.PodSecurityViolation: moment, cause.AdmissionDenied: moment, cause.RBACForbidden: moment,
	cause.ServiceAccountMissing: moment, cause.ClassMissing: moment, cause.QuotaExceeded: moment, cause.ClaimMissing: moment, cause.ClaimInUse: moment,
	cause.StorageClassMissing: moment, cause.VolumeMultiAttach: moment, cause.KubeletRejected: moment,
	cause.ImageNotFound: moment, cause.ImagePullDenied: moment, cause.ContainerConfigError: moment, cause.ContainerStartFailed: moment,

	cause.InsufficientResources: scan, cause.TooManyPods: scan, cause.NodeSelectorMismatch: scan, cause.UntoleratedTaint: scan, cause.NoNodes: scan,
	cause.PodAffinityUnsatisfied: scan, cause.PodAntiAffinityConflict: scan, cause.TopologySpreadUnsatisfied: scan, cause.HostPortConflict: scan,
	cause.VolumeNodeConflict: scan, cause.VolumeLimitExceeded: scan, cause.NoMatchingVolume: scan, cause.ConfigMissing: scan, cause.OOMKilled: scan,

	cause.CrashLoop: tries, cause.ProbeKilled: tries, cause.NodeCordoned: tries, cause.AdmissionWebhookUnavailable: tries, cause.DeviceUnavailable: tries,
	cause.ProvisioningFailed: 2 * tries, cause.CSIDriverMissing: 2 * tries,
}

// lasting is true of a finding that waiting will not mend, given how long it has been there.
func lasting(ctx context.Context, s *snapshot.Snapshot, f finding.Finding, age time.Duration, workloads []finding.Ref) bool {
	least, final := patience[f.Cause]
	if !final || age < least || f.Severity == finding.Warning || f.Confidence == finding.Possible {
		return false
	}
	placed := f.Stage == cause.Scheduling && least == scan || f.Cause == cause.ClaimInUse || f.Cause == cause.VolumeMultiAttach
	if !placed && f.Cause != cause.QuotaExceeded {
		return true
	}
	// Room, ports, volumes and quota come free as old pods end, and as Jobs do.
	scenario := rollout.Scenario{Before: s, After: s, Workloads: workloads, Predicting: true, Patient: true, Quick: true}
	if search.Placeable(s) {
		if cluster, err := placement.New(ctx, s); err == nil {
			defer cluster.Close()
			scenario.Cluster = cluster
		}
	}
	ending := slices.ContainsFunc(s.Pods.In(workloads[0].Namespace), func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	outcome, err := rollout.Replay(scenario)
	switch {
	case err != nil || (placed && scenario.Cluster == nil):
		return !ending
	case outcome.Always:
		return !ending || placed
	}
	// A replay that finishes while nothing moves has missed something.
	return !ending && !outcome.Waits && age > 4*tries
}

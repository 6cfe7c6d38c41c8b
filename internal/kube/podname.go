package kube

import (
	"regexp"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// generatedSuffixLength is that of the random end which the API server gives a generated name.
const generatedSuffixLength = 5

var (
	twoSuffixes = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^([a-z0-9][a-z0-9.-]*)-(?:[a-z]*\d[a-z0-9]*|[b-df-hj-np-tv-xz]{8,10})-[a-z0-9]{5}$`)
	})
	ordinalSuffix = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^.+-(?:0|[1-9]\d?)$`) })
)

// GrandparentName returns the Deployment or the CronJob that a pod is named after. It is false if the name has another form.
func GrandparentName(pod string) (string, bool) {
	if m := twoSuffixes().FindStringSubmatch(pod); m != nil {
		return m[1], true
	}
	return "", false
}

// MadeByController is true if a pod's name or labels are such as only a controller gives.
func MadeByController(pod *corev1.Pod) bool {
	_, hasGeneratedName := GrandparentName(pod.Name)
	hasLabel := func(key string) bool { return pod.Labels[key] != "" }
	return hasGeneratedName || slices.ContainsFunc(controllerLabels, hasLabel)
}

var controllerLabels = []string{
	appsv1.DefaultDeploymentUniqueLabelKey, appsv1.ControllerRevisionHashLabelKey, appsv1.StatefulSetPodNameLabel, batchv1.JobNameLabel, "job-name",
}

// HasGeneratedSuffix is true if the last part of a name is as long as the API server makes it.
func HasGeneratedSuffix(name string) bool {
	_, last := SplitSuffix(name)
	return len(last) == generatedSuffixLength
}

// HasOrdinal is true of a name that ends as those of a StatefulSet's pods and PVCs do.
func HasOrdinal(name string) bool { return ordinalSuffix().MatchString(name) }

// NameStem returns the name of the workload that a pod is named after, or else the pod's own.
func NameStem(pod string) string {
	if name, ok := GrandparentName(pod); ok {
		return name
	}
	stem, _ := SplitSuffix(pod)
	if stem != "" && (HasGeneratedSuffix(pod) || HasOrdinal(pod)) {
		return stem
	}
	return pod
}

// PodCreatedAt is when a pod was created, or failing that the earliest time in its status.
func PodCreatedAt(pod *corev1.Pod) time.Time {
	if !pod.CreationTimestamp.IsZero() {
		return pod.CreationTimestamp.Time
	}
	return Oldest(
		TimeOf(pod.Status.StartTime),
		PodCondition(pod, corev1.PodScheduled).LastTransitionTime.Time,
		PodCondition(pod, corev1.PodInitialized).LastTransitionTime.Time,
	)
}

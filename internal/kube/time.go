package kube

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Newest returns the latest of the times.
func Newest(times ...time.Time) (newest time.Time) {
	for _, t := range times {
		if t.After(newest) {
			newest = t
		}
	}
	return newest
}

// Oldest returns the earliest of the times that are set.
func Oldest(times ...time.Time) (oldest time.Time) {
	for _, t := range times {
		if !t.IsZero() && (oldest.IsZero() || t.Before(oldest)) {
			oldest = t
		}
	}
	return oldest
}

// TimeOf reads an optional API time.
func TimeOf(t *metav1.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.Time
}

// FirstKnown returns the first of the times that is set.
func FirstKnown(times ...time.Time) time.Time {
	for _, t := range times {
		if !t.IsZero() {
			return t
		}
	}
	return time.Time{}
}

// DeletedAt is when deletion was asked for. The deletionTimestamp is later by the grace period.
func DeletedAt(object Object) time.Time {
	deadline := TimeOf(object.GetDeletionTimestamp())
	if grace := object.GetDeletionGracePeriodSeconds(); grace != nil && !deadline.IsZero() {
		return deadline.Add(-time.Duration(*grace) * time.Second)
	}
	return deadline
}

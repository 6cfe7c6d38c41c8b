package kube

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestContainerState(t *testing.T) {
	waiting := func(reason string) corev1.ContainerState {
		return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
	}
	tests := []struct {
		state   corev1.ContainerState
		want    ContainerState
		onError bool
	}{
		{corev1.ContainerState{}, ContainerUnreported, false},
		{waiting("PodInitializing"), ContainerStarting, false},
		{waiting("ErrImagePull"), ContainerPullFailed, true},
		{waiting("CreateContainerConfigError"), ContainerConfigFailed, true},
		{waiting("PostStartHookError"), ContainerStartFailed, true},
		{waiting("CrashLoopBackOff"), ContainerBackingOff, true},
		{waiting("SomethingNew"), ContainerWaitingOther, true},
		{corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}, ContainerRunning, false},
		{corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}, ContainerTerminated, false},
	}
	for _, test := range tests {
		c := Container{Status: corev1.ContainerStatus{State: test.state}}
		if c.State() != test.want || c.WaitingOnError() != test.onError {
			t.Errorf("%v: got state %d and %t, want %d and %t", test.state, c.State(), c.WaitingOnError(), test.want, test.onError)
		}
	}
}

func TestExit(t *testing.T) {
	type answers struct {
		known, failed, mayBeKilled bool
		ran                        time.Duration
	}
	end := metav1.Unix(1000, 0)
	tests := []struct {
		name string
		exit *Exit
		want answers
	}{
		{"none", nil, answers{mayBeKilled: true}},
		{"no code", &Exit{ExitCode: UnknownExitCode}, answers{failed: true, mayBeKilled: true}},
		{"completed", &Exit{StartedAt: metav1.Unix(940, 0), FinishedAt: end}, answers{known: true, ran: time.Minute}},
		{"killed", &Exit{ExitCode: 137}, answers{known: true, failed: true, mayBeKilled: true}},
		{"never started", &Exit{ExitCode: 128, StartedAt: metav1.Unix(0, 0), FinishedAt: end}, answers{known: true, failed: true}},
	}
	for _, test := range tests {
		ran, _ := test.exit.Runtime()
		got := answers{test.exit.CodeKnown(), test.exit.Failed(), test.exit.MayHaveCode(CodeSIGKILL), ran}
		if got != test.want {
			t.Errorf("%s: got %+v, want %+v", test.name, got, test.want)
		}
	}
}

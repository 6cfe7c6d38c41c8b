package controlplane

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
)

// kubelets stands in for the kubelets' reports.
type kubelets struct {
	Client kubernetes.Interface
	pods   listers.PodLister
	// busy holds the pods that are being started or stopped.
	busy  sync.Map
	mutex sync.Mutex
	// attached holds the pods that have been given their volumes.
	attached map[types.UID]bool
}

// ReportPods stands in for the kubelets' reports until ctx ends. A bound pod is running and ready as soon as
// its ConfigMaps exist and no pod on another node has its ReadWriteOnce claims. A deleted one has stopped. Nothing is run.
func (p *Plane) ReportPods(ctx context.Context) error {
	config := rest.CopyConfig(p.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: "system:node:stand-in", Groups: []string{"system:masters"}}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	factory := informers.NewSharedInformerFactory(client, 0)
	k := &kubelets{Client: client, pods: factory.Core().V1().Pods().Lister(), attached: map[types.UID]bool{}}
	report := func(object any) {
		switch pod := object.(*corev1.Pod); {
		case pod.Spec.NodeName == "":
		case pod.DeletionTimestamp != nil:
			go k.stop(ctx, pod)
		case pod.Status.Phase == corev1.PodPending:
			go k.start(ctx, pod)
		}
	}
	_, err = factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: report, UpdateFunc: func(_, object any) { report(object) }})
	factory.Start(ctx.Done())
	return err
}

func (k *kubelets) stop(ctx context.Context, pod *corev1.Pod) {
	if ptr.Deref(pod.DeletionGracePeriodSeconds, 0) > 0 {
		// Long enough for the scheduler to meet a pod that is on its way out.
		time.Sleep(50 * time.Millisecond)
		_ = k.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: ptr.To[int64](0), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
	}
}

// mount is true once the pod has all its volumes.
func (k *kubelets) mount(ctx context.Context, pod *corev1.Pod) bool {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	others, _ := k.pods.Pods(pod.Namespace).List(labels.Everything())
	for _, v := range pod.Spec.Volumes {
		if v.ConfigMap != nil {
			if _, err := k.Client.CoreV1().ConfigMaps(pod.Namespace).Get(ctx, v.ConfigMap.Name, metav1.GetOptions{}); err != nil {
				return false
			}
		}
		if v.Secret != nil && !ptr.Deref(v.Secret.Optional, false) {
			if _, err := k.Client.CoreV1().Secrets(pod.Namespace).Get(ctx, v.Secret.SecretName, metav1.GetOptions{}); err != nil {
				return false
			}
		}
		if v.PersistentVolumeClaim == nil {
			continue
		}
		claim, err := k.Client.CoreV1().PersistentVolumeClaims(pod.Namespace).Get(ctx, v.PersistentVolumeClaim.ClaimName, metav1.GetOptions{})
		if err != nil || slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOnce) && slices.ContainsFunc(others, func(other *corev1.Pod) bool {
			return k.attached[other.UID] && other.Spec.NodeName != pod.Spec.NodeName && slices.ContainsFunc(other.Spec.Volumes, func(theirs corev1.Volume) bool {
				return theirs.PersistentVolumeClaim != nil && theirs.PersistentVolumeClaim.ClaimName == claim.Name
			})
		}) {
			return false
		}
	}
	k.attached[pod.UID] = true
	return true
}

func (k *kubelets) start(ctx context.Context, seen *corev1.Pod) {
	if _, started := k.busy.LoadOrStore(seen.UID, true); started {
		return
	}
	for !k.mount(ctx, seen) {
		time.Sleep(100 * time.Millisecond)
		if now, err := k.pods.Pods(seen.Namespace).Get(seen.Name); err != nil || now.UID != seen.UID || now.DeletionTimestamp != nil || ctx.Err() != nil {
			return
		}
	}
	pods := k.Client.CoreV1().Pods(seen.Namespace)
	_ = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		pod, err := pods.Get(ctx, seen.Name, metav1.GetOptions{})
		if err != nil || pod.UID != seen.UID || pod.Status.Phase != corev1.PodPending {
			return err
		}
		now := metav1.Now()
		pod.Status.Phase, pod.Status.StartTime = corev1.PodRunning, &now
		for _, kind := range []corev1.PodConditionType{corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
			pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now})
		}
		for _, c := range pod.Spec.Containers {
			running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}}
			pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: c.Name, Image: c.Image, Ready: true, State: running})
		}
		_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		return err
	})
}

package large

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// admitted is what admission adds to every pod.
var admitted = parse[corev1.PodSpec](`{containers: [], tolerations: [
	{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}, {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}],
	volumes: [{name: token, projected: {defaultMode: 420, sources: [{serviceAccountToken: {expirationSeconds: 3607, path: token}}, {configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}},
	  {downwardAPI: {items: [{path: namespace, fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}]}}]}}]}`)

// managed stands for the managed fields of a pod, which take about as much as all the rest.
func (g *generator) managed(manager string) metav1.ManagedFieldsEntry {
	fields := `{"f:spec":{` + strings.Repeat(`"f:terminationMessagePolicy":{},`, 48) + `".":{}}}`
	return metav1.ManagedFieldsEntry{Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "v1", Time: ptr.To(g.ago()), FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(fields)}
}

func (g *generator) pod(set *appsv1.ReplicaSet, running bool) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: g.meta(set.Namespace, set.Name+"-"+g.word(5, suffixes)), Spec: *set.Spec.Template.Spec.DeepCopy()}
	pod.GenerateName, pod.Labels = set.Name+"-", set.Spec.Template.DeepCopy().Labels
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
	pod.ManagedFields = []metav1.ManagedFieldsEntry{g.managed("kube-controller-manager"), g.managed("kubelet")}
	spec, token := &pod.Spec, "kube-api-access-"+g.word(5, suffixes)
	spec.Tolerations, spec.Volumes, spec.ServiceAccountName, spec.Priority = admitted.DeepCopy().Tolerations, append(admitted.DeepCopy().Volumes, spec.Volumes...), "default", ptr.To[int32](0)
	spec.Volumes[0].Name = token
	for i := range spec.Containers {
		spec.Containers[i].VolumeMounts = []corev1.VolumeMount{{Name: token, ReadOnly: true, MountPath: "/var/run/secrets/kubernetes.io/serviceaccount"}}
	}
	if !running {
		pod.Status = Unschedulable(g.ago(), g.Nodes)
		return pod
	}
	g.placed++
	spec.NodeName = nodeName(g.placed % g.Nodes)
	ip := fmt.Sprintf("10.%d.%d.%d", g.placed>>16, g.placed>>8&255, g.placed&255)
	pod.Annotations = map[string]string{"cni.example.test/address": ip}
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, StartTime: ptr.To(g.ago()), PodIP: ip, PodIPs: []corev1.PodIP{{IP: ip}}, HostIP: "192.0.2.1", QOSClass: corev1.PodQOSBurstable}
	for _, kind := range []corev1.PodConditionType{corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady, corev1.PodScheduled} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: g.ago()})
	}
	for _, c := range spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Ready: true, Started: ptr.To(true), Image: c.Image, ImageID: c.Image + "@sha256:" + strings.Repeat("a", 64), ContainerID: "containerd://" + g.word(64, hex),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: g.ago()}}, Resources: c.Resources.DeepCopy(), AllocatedResources: c.Resources.Requests.DeepCopy(),
		})
	}
	return pod
}

// Unschedulable is the status of a pod that the scheduler has refused, without its reasons.
func Unschedulable(since metav1.Time, nodes int) corev1.PodStatus {
	return corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, LastTransitionTime: since, Message: fmt.Sprintf("0/%d nodes are available.", nodes),
	}}}
}

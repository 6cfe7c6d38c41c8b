package live

import (
	"context"
	"encoding/json"
	"errors"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/kubectl"
)

// ErrTimedOut is a dry run that got no answer.
var ErrTimedOut = errors.New("no answer in time")

// unanswered describes a request that has told nothing about its object.
func unanswered(err error) error {
	if timedOut(err) {
		return ErrTimedOut
	}
	return errors.New(explain(err))
}

// dryRun is the only place where a request other than GET is sent. Admission runs, and nothing is stored.
// The secret values of the given objects, of which any may be nil, are kept out of a refusal.
func dryRun(ctx context.Context, request *rest.Request, body []byte, objects ...*unstructured.Unstructured) ([]byte, error) {
	result := request.Param("dryRun", metav1.DryRunAll).SetHeader("Accept", runtime.ContentTypeJSON).Body(body).MaxRetries(0).Do(ctx)
	var status apierrors.APIStatus
	if err := result.Error(); errors.As(err, &status) && answered(err) {
		return nil, newRefusal(status.Status(), objects)
	} else if err != nil {
		return nil, unanswered(err)
	}
	return result.Raw()
}

func (c *Cluster) postToPods(namespace string) *rest.Request {
	return c.client.Post().AbsPath(prefix("", "v1")).Namespace(namespace).Resource(string(snapshot.Pods)).
		SetHeader("Content-Type", runtime.ContentTypeJSON)
}

// TryPod returns the pod as the real admission would create it.
func (c *Cluster) TryPod(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(pod)
	if err != nil {
		return nil, err
	}
	answer, err := dryRun(ctx, c.postToPods(pod.Namespace), []byte(kubectl.JSON(pod)), &unstructured.Unstructured{Object: fields})
	if err != nil {
		return nil, err
	}
	admitted := &corev1.Pod{}
	return admitted, json.Unmarshal(answer, admitted)
}

// TryEvict asks whether the pod's eviction would be let through.
func (c *Cluster) TryEvict(ctx context.Context, pod *corev1.Pod) error {
	eviction := policyv1.Eviction{
		TypeMeta: metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"}, ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		// Webhooks look for it here.
		DeleteOptions: &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}},
	}
	_, err := dryRun(ctx, c.postToPods(pod.Namespace).Name(pod.Name).SubResource("eviction"), []byte(kubectl.JSON(eviction)))
	return err
}

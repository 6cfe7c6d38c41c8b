// Package validate tests an object with the API server's own validation.
package validate

import (
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	podapi "k8s.io/kubernetes/pkg/api/pod"
	"k8s.io/kubernetes/pkg/apis/apps"
	appsv1 "k8s.io/kubernetes/pkg/apis/apps/v1"
	appsvalidation "k8s.io/kubernetes/pkg/apis/apps/validation"
	"k8s.io/kubernetes/pkg/apis/batch"
	batchv1 "k8s.io/kubernetes/pkg/apis/batch/v1"
	batchvalidation "k8s.io/kubernetes/pkg/apis/batch/validation"
	"k8s.io/kubernetes/pkg/apis/core"
	corev1 "k8s.io/kubernetes/pkg/apis/core/v1"
	corevalidation "k8s.io/kubernetes/pkg/apis/core/validation"
	"k8s.io/kubernetes/pkg/apis/networking"
	networkingv1 "k8s.io/kubernetes/pkg/apis/networking/v1"
	networkingvalidation "k8s.io/kubernetes/pkg/apis/networking/validation"
	"k8s.io/kubernetes/pkg/apis/policy"
	policyv1 "k8s.io/kubernetes/pkg/apis/policy/v1"
	policyvalidation "k8s.io/kubernetes/pkg/apis/policy/validation"
	"k8s.io/kubernetes/pkg/apis/rbac"
	rbacv1 "k8s.io/kubernetes/pkg/apis/rbac/v1"
	rbacvalidation "k8s.io/kubernetes/pkg/apis/rbac/validation"
	"k8s.io/kubernetes/pkg/apis/storage"
	storagev1 "k8s.io/kubernetes/pkg/apis/storage/v1"
	storagevalidation "k8s.io/kubernetes/pkg/apis/storage/validation"
	"k8s.io/kubernetes/pkg/capabilities"
)

var scheme = sync.OnceValue(func() *runtime.Scheme {
	// Whether pods may be privileged is a flag of the API server, which nearly every cluster sets.
	capabilities.Setup(true, 0)
	s := runtime.NewScheme()
	for _, add := range []func(*runtime.Scheme) error{
		core.AddToScheme, corev1.AddToScheme,
		apps.AddToScheme, appsv1.AddToScheme,
		batch.AddToScheme, batchv1.AddToScheme,
		policy.AddToScheme, policyv1.AddToScheme,
		networking.AddToScheme, networkingv1.AddToScheme,
		rbac.AddToScheme, rbacv1.AddToScheme,
		storage.AddToScheme, storagev1.AddToScheme,
	} {
		utilruntime.Must(add(s))
	}
	return s
})

// kinds are those that create has a case for.
var kinds = strings.Fields(`Pod ReplicationController Deployment ReplicaSet DaemonSet StatefulSet CronJob Job PersistentVolumeClaim
	PersistentVolume Service ConfigMap Secret ServiceAccount Namespace ResourceQuota LimitRange PodDisruptionBudget
	Ingress NetworkPolicy Role ClusterRole RoleBinding ClusterRoleBinding StorageClass`)

// Knows is true if Create tests objects of this kind and version.
func Knows(object runtime.Object) bool {
	known, _, err := scheme().ObjectKinds(object)
	return err == nil && slices.Contains(kinds, known[0].Kind)
}

// Create returns why the API server would refuse to create the object as invalid. It is empty for a kind that is not tested.
func Create(object runtime.Object) field.ErrorList {
	if !Knows(object) {
		return nil
	}
	object = object.DeepCopyObject()
	scheme().Default(object)
	internal, err := scheme().ConvertToVersion(object, runtime.InternalGroupVersioner)
	if err != nil {
		return field.ErrorList{field.Invalid(nil, field.OmitValueType{}, err.Error())}
	}
	named, err := meta.Accessor(internal)
	if err != nil {
		return nil
	}
	if stem := named.GetGenerateName(); named.GetName() == "" && stem != "" {
		named.SetName(stem[:min(58, len(stem))] + "xxxxx")
	}
	switch internal.(type) {
	case *core.Namespace, *core.PersistentVolume, *rbac.ClusterRole, *rbac.ClusterRoleBinding, *storage.StorageClass:
		named.SetNamespace("")
	default:
		if named.GetNamespace() == "" {
			named.SetNamespace(metav1.NamespaceDefault)
		}
	}
	return create(internal)
}

// options drops the fields that are behind a feature gate, as the API server does before it validates.
func options(template *core.PodTemplateSpec) corevalidation.PodValidationOptions {
	podapi.DropDisabledTemplateFields(template, nil)
	return podapi.GetValidationOptionsFromPodTemplate(template, nil)
}

func create(object runtime.Object) field.ErrorList {
	switch o := object.(type) {
	case *core.Pod:
		podapi.DropDisabledPodFields(o, nil)
		opts := podapi.GetValidationOptionsFromPodSpecAndMeta(&o.Spec, nil, &o.ObjectMeta, nil)
		opts.ResourceIsPod = true
		return corevalidation.ValidatePodCreate(o, opts)
	case *core.ReplicationController:
		return corevalidation.ValidateReplicationController(o, options(o.Spec.Template))
	case *apps.Deployment:
		return appsvalidation.ValidateDeployment(o, options(&o.Spec.Template))
	case *apps.ReplicaSet:
		return appsvalidation.ValidateReplicaSet(o, options(&o.Spec.Template))
	case *apps.DaemonSet:
		return appsvalidation.ValidateDaemonSet(o, options(&o.Spec.Template))
	case *apps.StatefulSet:
		return appsvalidation.ValidateStatefulSet(o, appsvalidation.StatefulSetValidationOptions{}, options(&o.Spec.Template))
	case *batch.CronJob:
		return batchvalidation.ValidateCronJobCreate(o, options(&o.Spec.JobTemplate.Spec.Template))
	case *batch.Job:
		return job(o)
	case *core.PersistentVolumeClaim:
		return corevalidation.ValidatePersistentVolumeClaim(o, corevalidation.ValidationOptionsForPersistentVolumeClaim(o, nil))
	case *core.PersistentVolume:
		return corevalidation.ValidatePersistentVolume(o, corevalidation.ValidationOptionsForPersistentVolume(o, nil))
	case *core.Service:
		if o.Spec.ClusterIP != "" && len(o.Spec.ClusterIPs) == 0 {
			o.Spec.ClusterIPs = []string{o.Spec.ClusterIP}
		}
		// The API server fills these in before it validates.
		return slices.DeleteFunc(corevalidation.ValidateServiceCreate(o), func(e *field.Error) bool {
			return strings.HasPrefix(e.Field, "spec.clusterIP") || strings.HasPrefix(e.Field, "spec.ipFamil") ||
				e.Field == "spec.healthCheckNodePort"
		})
	case *core.ConfigMap:
		return corevalidation.ValidateConfigMap(o)
	case *core.Secret:
		return corevalidation.ValidateSecret(o)
	case *core.ServiceAccount:
		return corevalidation.ValidateServiceAccount(o)
	case *core.Namespace:
		return corevalidation.ValidateNamespace(o)
	case *core.ResourceQuota:
		return corevalidation.ValidateResourceQuota(o)
	case *core.LimitRange:
		return corevalidation.ValidateLimitRange(o)
	case *policy.PodDisruptionBudget:
		return policyvalidation.ValidatePodDisruptionBudget(o, policyvalidation.PodDisruptionBudgetValidationOptions{})
	case *networking.Ingress:
		return networkingvalidation.ValidateIngressCreate(o)
	case *networking.NetworkPolicy:
		return networkingvalidation.ValidateNetworkPolicy(o, networkingvalidation.ValidationOptionsForNetworking(o, nil))
	case *rbac.Role:
		return rbacvalidation.ValidateRole(o)
	case *rbac.ClusterRole:
		return rbacvalidation.ValidateClusterRole(o, rbacvalidation.ClusterRoleValidationOptions{})
	case *rbac.RoleBinding:
		return rbacvalidation.ValidateRoleBinding(o)
	case *rbac.ClusterRoleBinding:
		return rbacvalidation.ValidateClusterRoleBinding(o)
	case *storage.StorageClass:
		return storagevalidation.ValidateStorageClass(o)
	}
	return nil
}

// job validates a Job as a template for one, since its selector and labels are made by the API server.
func job(o *batch.Job) field.ErrorList {
	errs := corevalidation.ValidateObjectMeta(&o.ObjectMeta, true, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata"))
	const longestLabel = 63
	if len(o.Name) > longestLabel {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), o.Name,
			"must be no more than 63 characters, since it becomes a label of its pods"))
	}
	o.Spec.Selector, o.Spec.ManualSelector = nil, nil
	return append(errs, batchvalidation.ValidateJobTemplateSpec(&batch.JobTemplateSpec{Spec: o.Spec}, nil, nil, options(&o.Spec.Template))...)
}

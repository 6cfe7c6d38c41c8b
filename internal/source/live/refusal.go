package live

import (
	"encoding/base64"
	"errors"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/redact"
)

// Refusal is the API server's answer to a dry run that it does not let through. Its texts quote no secret value.
type Refusal struct {
	Message string
	Reason  metav1.StatusReason
	Code    int32
	// NoNamespace is true if the object's namespace does not exist.
	NoNamespace bool
	// Fields are those that validation has refused.
	Fields []FieldError
}

// FieldError is why one field is invalid.
type FieldError struct{ Field, Message string }

func (r *Refusal) Error() string { return r.Message }

func refusedAs(err error, reason metav1.StatusReason) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Reason == reason
}

func newRefusal(status metav1.Status, objects []*unstructured.Unstructured) *Refusal {
	var values []string
	for _, object := range objects {
		values = append(values, secretValues(object)...)
	}
	for _, value := range values {
		values = append(values, redact.Parts(value)...)
	}
	secrets := redact.NewValues(values, nil)
	details := ptr.Deref(status.Details, metav1.StatusDetails{})
	r := &Refusal{
		Message: secrets.Mask(message.WithoutValues(status.Message)), Reason: status.Reason, Code: status.Code,
		NoNamespace: status.Reason == metav1.StatusReasonNotFound && details.Kind == "namespaces",
	}
	for _, c := range details.Causes {
		if status.Reason == metav1.StatusReasonInvalid && c.Field != "" {
			// What follows the first line is a diff of the old and the new object.
			text, _, _ := strings.Cut(message.WithoutValues(c.Message), "\n")
			r.Fields = append(r.Fields, FieldError{Field: c.Field, Message: secrets.Mask(text)})
		}
	}
	if len(r.Fields) > 0 {
		r.Message, _, _ = strings.Cut(r.Message, "\n")
	}
	return r
}

// secretValues returns what a Secret holds, and of any other object what stands under a name that marks a credential.
func secretValues(object *unstructured.Unstructured) (values []string) {
	if object == nil {
		return nil
	}
	if object.GetKind() != "Secret" {
		return credentialsIn("", object.Object)
	}
	plain, _, _ := unstructured.NestedStringMap(object.Object, "stringData")
	for _, value := range plain {
		values = append(values, value)
	}
	encoded, _, _ := unstructured.NestedStringMap(object.Object, "data")
	for _, value := range encoded {
		// A value that is not base64 is masked as it is.
		decoded, _ := base64.StdEncoding.DecodeString(value)
		values = append(values, value, string(decoded))
	}
	return values
}

func credentialsIn(name string, value any) (values []string) {
	switch value := value.(type) {
	case string:
		if redact.SecretName(name) {
			return []string{value}
		}
		return redact.Marked(value)
	case []any:
		for _, item := range value {
			values = append(values, credentialsIn(name, item)...)
		}
	case map[string]any:
		for key, field := range value {
			// An environment variable, and the like, has its name beside its value.
			if variable, named := value["name"].(string); named && key == "value" {
				key = variable
			}
			values = append(values, credentialsIn(key, field)...)
		}
	}
	return values
}

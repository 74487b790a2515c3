package api

import (
	"context"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/apiserver/pkg/endpoints/handlers/negotiation"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/holdfast-metrics/holdfast/pkg/api/encoding"
)

type shapeKey struct{}

// withShape lets encoding stream a list that is wanted as a table, or as metadata only. The library would
// build all of it in memory. So the wish moves from the request's Accept header, where the library would act on it, to its context.
func withShape(next http.Handler) http.Handler {
	mediaTypes := serializer.NewCodecFactory(NewScheme()).SupportedMediaTypes()
	allowed := &handlers.RequestScope{TableConvertor: eitherKind{}}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if info, ok := request.RequestInfoFrom(r.Context()); !ok || info.Verb != "list" {
			next.ServeHTTP(w, r)
			return
		}
		wanted, ok := negotiation.NegotiateMediaTypeOptions(r.Header.Get("Accept"), mediaTypes, allowed)
		if ok && wanted.Convert != nil {
			shape := encoding.Shape{As: *wanted.Convert, Include: metav1.IncludeObjectPolicy(r.URL.Query().Get("includeObject"))}
			// Any other wish is a mistake, which the library puts into words.
			isTable := shape.As.Kind == encoding.TableKind && len(validation.ValidateTableOptions(&metav1.TableOptions{IncludeObject: shape.Include})) == 0
			if isTable || shape.As.Kind == encoding.MetadataListKind {
				r = r.Clone(context.WithValue(r.Context(), shapeKey{}, shape))
				r.Header.Set("Accept", wanted.Accepted.MediaType)
				if wanted.Pretty {
					r.Header.Set("Accept", wanted.Accepted.MediaType+";pretty=1")
				}
			}
		}
		next.ServeHTTP(w, r)
	})
}

func shapeOf(ctx context.Context) encoding.Shape {
	shape, _ := ctx.Value(shapeKey{}).(encoding.Shape)
	return shape
}

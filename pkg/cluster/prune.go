package cluster

import "google.golang.org/protobuf/encoding/protowire"

// fields names parts of a protobuf message, by their numbers in k8s.io/api's generated.proto. nil stands for the whole.
type fields map[protowire.Number]fields

// podFields are those that SlimPod reads. Decoding the others would take most of the time of the first list.
var (
	podFields = fields{
		1: {1: nil, 3: nil, 5: nil, 8: nil, 9: nil, 11: nil, 12: nil},            // name, namespace, UID, creation, deletion, labels, annotations
		2: {2: specFields, 20: specFields, 10: nil, 29: nil, 32: nil, 40: nil},   // two lists of containers, node, runtime class, overhead, resources
		3: {8: statusFields, 10: statusFields, 13: statusFields, 7: nil, 2: nil}, // three lists of containers, start, conditions
	}
	specFields   = fields{1: nil, 8: {2: nil}, 24: nil} // name, requests, restart policy
	statusFields = fields{1: nil, 2: nil, 8: nil}       // name, state, ID
)

// prune takes all other fields out of a message, in place. What is malformed stays, for the decoder to report.
func (f fields) prune(message []byte) []byte {
	if f == nil {
		return message
	}
	kept := message[:0]
	for number, kind, size := protowire.ConsumeField(message); size > 0; number, kind, size = protowire.ConsumeField(message) {
		if inner, wanted := f[number]; inner != nil && kind == protowire.BytesType {
			content, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):size])
			kept = protowire.AppendBytes(protowire.AppendTag(kept, number, kind), inner.prune(content))
		} else if wanted {
			kept = append(kept, message[:size]...)
		}
		message = message[size:]
	}
	return append(kept, message...)
}

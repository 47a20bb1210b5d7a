package failure

// Source states what the records of an error topic do not say themselves.
type Source struct {
	// ErrorTopic is a name, with * for any characters.
	ErrorTopic string
	// Topic is the origin of the records that name none, such as those without any header.
	// A * in it, in Service or in ConsumerGroup stands for what ErrorTopic's first * matched.
	Topic string
	// Service and ConsumerGroup name the consumer that failed. They override what a framework's headers suggest.
	Service, ConsumerGroup string
	// Targeted addresses resends to Service. Set it once the topic's consumers skip the resends of others.
	Targeted bool
}

// FormatStated is the format of a record that a Source alone describes.
const FormatStated = "stated"

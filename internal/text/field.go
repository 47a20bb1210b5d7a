package text

// FieldError says what to change in one field.
type FieldError struct{ Name, Advice string }

func (e *FieldError) Error() string { return e.Name + ": " + e.Advice }

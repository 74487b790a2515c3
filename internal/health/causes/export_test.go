package causes

// Table is for the tests, which are outside the package because they import pkg/sample.
var Table = table

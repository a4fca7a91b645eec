1 2 |user a b:0.5 |ad x
-1 |user c |ad x
-1 |user a |ad y

"""The logic. It takes time as an argument, and knows no ROS, ML library or clock."""

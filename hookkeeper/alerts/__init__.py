"""Notices what is going wrong, and tells people once when it starts and once when it ends.

No alert holds payload data: of a handler's error it gives only the class and the place.
"""

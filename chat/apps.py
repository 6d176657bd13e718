from django.contrib.admin import apps


class StaffAdminConfig(apps.AdminConfig):
    default = False
    default_site = "chat.admin_site.StaffSite"
